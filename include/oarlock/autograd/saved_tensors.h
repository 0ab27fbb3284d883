// Changing how the tensors that backward reads are kept.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

using UnpackTensor = std::function<Tensor()>;
// Stores a tensor in any form, and returns the function that brings it back.
using PackTensor = std::function<UnpackTensor(const Tensor&)>;

// While it lives, each tensor that this thread saves for backward goes through `pack`. Neither
// packing nor unpacking is recorded, and if `pack` keeps the memory, a write to that is an error.
// The innermost guard holds; an empty `pack` stands for none.
class SavedTensorHooks {
 public:
  explicit SavedTensorHooks(PackTensor pack);
  SavedTensorHooks(const SavedTensorHooks&) = delete;
  SavedTensorHooks& operator=(const SavedTensorHooks&) = delete;
  ~SavedTensorHooks();

 private:
  std::shared_ptr<const PackTensor> pack_;
};

using RecomputedFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

// Calls `function`, but keeps only `inputs` for backward, which calls it again for the rest. The
// graph is the same as without this. Whatever `function` refers to must live until then. With
// `preserve_rng_state`, the second call repeats the random draws of the first.
std::vector<Tensor> recompute(RecomputedFunction function, const std::vector<Tensor>& inputs,
                              bool preserve_rng_state = true);

}  // namespace oarlock
