// Running sums and products, and differences.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// Without an axis, these work on the flattened tensor.
Tensor cumsum(const Tensor& x, std::optional<int64_t> axis = {});
Tensor cumprod(const Tensor& x, std::optional<int64_t> axis = {});

// The differences of neighbours, taken `n` times.
Tensor diff(const Tensor& x, int64_t n = 1, int64_t axis = -1);

}  // namespace oarlock
