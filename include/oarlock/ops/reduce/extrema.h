// The largest and smallest elements.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// NaN wins. Tied extrema share the gradient evenly.
Tensor max(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor min(const Tensor& x, const Dims& axes = {}, bool keepdim = false);

// Without an axis, these work on the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> axis = {}, bool keepdim = false);
Tensor argmin(const Tensor& x, std::optional<int64_t> axis = {}, bool keepdim = false);

}  // namespace oarlock
