// Means, products and norms.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// NaN counts as zero.
Tensor nansum(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// Of the elements that are not NaN.
Tensor nanmean(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor count_nonzero(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// Sums `x` down to the shape of `target`.
Tensor reduce_as(const Tensor& x, const Tensor& target);
Tensor prod(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// The divisor is the element count minus `correction`.
Tensor var(const Tensor& x, const Dims& axes = {}, bool keepdim = false, double correction = 1);
// The p-norm of the elements along `axes`, taken as one vector.
Tensor norm(const Tensor& x, double p = 2, const Dims& axes = {}, bool keepdim = false);
// Scales down each slice along `axis` whose p-norm is above `max_norm`.
Tensor renorm(const Tensor& x, double p, int64_t axis, double max_norm);

}  // namespace oarlock
