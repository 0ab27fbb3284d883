// Forward-mode differentiation. The shadow of a tensor is its tangent.
//
// For a Laplacian the tangent is batched over the directions of a basis, and a second shadow holds
// the sum of the second derivatives along them.
#pragma once

#include "func/modes/shadow_mode.h"

namespace oarlock {

class BatchMode;

class ForwardMode final : public ShadowMode {
 public:
  // `directions` asks for Laplacians. It is entered just below this mode.
  explicit ForwardMode(BatchMode* directions = nullptr);

  // A copy of `x` with that tangent. Call it before the mode is entered.
  Tensor make_dual(const Tensor& x, const Tensor& tangent);
  // Undefined if it is zero. Call these after the mode is left.
  Tensor tangent_of(const Tensor& x) { return shadow_of(x, kTangent); }
  Tensor laplacian_of(const Tensor& x) { return shadow_of(x, kLaplacian); }

  bool shadows(const Tensor& x) const override;
  void see_host_read(const Tensor& x) override;
  void see_custom_call(std::string_view name, Inputs inputs,
                       std::span<const Tensor> outputs) override;

 private:
  static constexpr int kTangent = 0;
  static constexpr int kLaplacian = 1;

  void transform(OpCall& call) override;
  Tensors view(const OpCall& call, const Tensor& shadow) const override;
  void write(OpCall& call) override;

  Tensor shadow_of(const Tensor& x, int which);
  Tensors shadows_of_operands(const OpCall& call, int which);
  // For each output, the op's own second derivatives, summed over the directions.
  Tensors curvature(const OpCall& call, const Tensors& tangents) const;

  BatchMode* directions_;
};

}  // namespace oarlock
