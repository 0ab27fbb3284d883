// Pooling of [N, C, ...] tensors once the arguments are resolved. `op` names the caller in errors.
#pragma once

#include "oarlock/ops/pool.h"
#include "op/attrs/window.h"
#include "op/function_def.h"

namespace oarlock {

// How the windows are reduced.
struct Pooling {
  bool is_max = false;
  bool with_mask = false;
  bool exclusive = true;
};

// The result's mask is undefined unless `how` asks for it.
MaxPoolResult pool(const Tensor& x, const Window& window, const Pooling& how);

// `sizes` has an entry for each spatial axis of x.
Tensor adaptive_avg_pool(std::string_view op, const Tensor& x, const Dims& sizes);

void check_pool_rank(std::string_view op, const Tensor& x, int axes);
void check_pool_dtype(std::string_view op, const Tensor& x);

// For schema rows: the values, paired with the mask if there is one.
inline TensorOrTuple values_or_both(MaxPoolResult result) {
  if (!result.mask.defined()) return std::move(result.values);
  std::vector<Tensor> both;  // Moved, not listed: as_result looks for tensors with one owner.
  both.push_back(std::move(result.values));
  both.push_back(std::move(result.mask));
  return both;
}

}  // namespace oarlock
