// Means, products and norms.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// NaN counts as zero.
Tensor nansum(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor mean(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor prod(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor logsumexp(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// The divisor is the element count minus `correction`.
Tensor var(const Tensor& x, const Dims& axes = {}, bool keepdim = false, double correction = 1);
// The p-norm of the elements along `axes`, taken as one vector.
Tensor norm(const Tensor& x, double p = 2, const Dims& axes = {}, bool keepdim = false);

}  // namespace oarlock
