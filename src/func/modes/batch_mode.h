// vmap. The function sees *stand-ins*: tensors with the shape of one sample, and no values. The
// shadow of a stand-in is the whole batch, along a leading axis.
//
// Each op is recorded twice. The stand-ins' graph serves grad() inside the function, which gives a
// gradient for each sample, and the batches' graph serves backward outside it.
#pragma once

#include <unordered_set>
#include <vector>

#include "func/modes/shadow_mode.h"
#include "oarlock/func.h"

namespace oarlock {

class BatchMode final : public ShadowMode {
 public:
  BatchMode(int64_t size, func::Randomness randomness);
  ~BatchMode();

  // Call these two while the mode is not entered.
  Tensor stand_in_for(const Tensor& batch);
  // A tensor that is no stand-in is repeated.
  Tensor batch_of(const Tensor& x);

  // Over the samples. Call it while the mode is entered.
  Tensor sum(const Tensor& x);

  void see_host_read(const Tensor& x) override;
  void see_backward() override;
  void see_custom_call(std::string_view name, Inputs inputs,
                       std::span<const Tensor> outputs) override;

 private:
  void transform(OpCall& call) override;
  Tensors view(const OpCall& call, const Tensor& shadow) const override;
  void write(OpCall& call) override;
  ViewLayout among_shadows(const ViewLayout& layout, DType base) const override;

  Tensor make_stand_in(const Tensor& batch, const char* refusal);
  // The batch, or `x` itself if it is no stand-in.
  Tensor unwrap(const Tensor& x);

  int64_t size_;
  func::Randomness randomness_;
  // One that is freed can only give its address to another that the function makes.
  std::unordered_set<const Storage*> made_inside_;
  // Ordinary tensors that became stand-ins, because a batched value was written to them.
  std::vector<Tensor> adopted_;
};

}  // namespace oarlock
