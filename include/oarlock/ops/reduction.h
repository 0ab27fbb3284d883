// Reductions. An empty list of axes means all of them.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// Bools and integers sum to int64.
Tensor sum(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// NaN counts as zero.
Tensor nansum(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor prod(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// NaN wins. Tied extrema share the gradient evenly.
Tensor max(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor min(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor all(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor any(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor allclose(const Tensor& x, const Tensor& y, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false);
// False if the shapes differ.
Tensor equal_all(const Tensor& x, const Tensor& y);
Tensor logsumexp(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// The divisor is the element count minus `correction`.
Tensor var(const Tensor& x, const Dims& axes = {}, bool keepdim = false, double correction = 1);
// The p-norm of the elements along `axes`, taken as one vector.
Tensor norm(const Tensor& x, double p = 2, const Dims& axes = {}, bool keepdim = false);

// Without an axis, these work on the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<int64_t> axis = {}, bool keepdim = false);
Tensor argmin(const Tensor& x, std::optional<int64_t> axis = {}, bool keepdim = false);
Tensor cumsum(const Tensor& x, std::optional<int64_t> axis = {});
Tensor cumprod(const Tensor& x, std::optional<int64_t> axis = {});
// The differences of neighbours, taken `n` times.
Tensor diff(const Tensor& x, int64_t n = 1, int64_t axis = -1);

}  // namespace oarlock
