// Running sums, products and extrema, differences, and integrals.
#pragma once

#include <optional>

#include "oarlock/ops/sorting.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Without an axis, these work on the flattened tensor.
Tensor cumsum(const Tensor& x, std::optional<int64_t> axis = {});
Tensor cumprod(const Tensor& x, std::optional<int64_t> axis = {});

// log(cumsum(exp(x))), without overflow.
Tensor logcumsumexp(const Tensor& x, std::optional<int64_t> axis = {});
// NaN wins, and among equal elements the latest does.
Ranked cummax(const Tensor& x, std::optional<int64_t> axis = {});
Ranked cummin(const Tensor& x, std::optional<int64_t> axis = {});
// The differences of neighbours, taken `n` times.
Tensor diff(const Tensor& x, int64_t n = 1, int64_t axis = -1);
// The integral of `y` by the trapezoidal rule, over the points `x` or else in steps of `dx`, which
// is 1 by default. A vector `x` runs along `axis`.
Tensor trapezoid(const Tensor& y, const Tensor& x = {}, const std::optional<Operand>& dx = {},
                 int64_t axis = -1);
// The same, from the first point up to each later one.
Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x = {},
                            const std::optional<Operand>& dx = {}, int64_t axis = -1);

}  // namespace oarlock
