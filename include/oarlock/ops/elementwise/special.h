// Special functions.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor erf(const Tensor& x);
// The inverse of erf. It is infinite at -1 and 1, and NaN beyond.
Tensor erfinv(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
// The nth derivative of digamma.
Tensor polygamma(const Tensor& x, int64_t n);
// log(exp(x) + exp(y)), without overflow.
Tensor logaddexp(const Tensor& x, const Tensor& y);
// log(x / (1 - x)), after clipping x to [epsilon, 1 - epsilon].
Tensor logit(const Tensor& x, std::optional<double> epsilon = {});

}  // namespace oarlock
