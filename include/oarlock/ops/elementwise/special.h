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
// sin(pi x) / (pi x), and 1 at zero.
Tensor sinc(const Tensor& x);
// The logarithm of the gamma function of dimension `p`.
Tensor multigammaln(const Tensor& x, int64_t p);
// The regularised lower and upper incomplete gamma functions. They are NaN if an operand is
// negative, and `a` gets no gradient.
Tensor gammainc(const Tensor& a, const Tensor& x);
Tensor gammaincc(const Tensor& a, const Tensor& x);
// The modified Bessel functions of the first kind, and the same times exp(-|x|).
Tensor i0(const Tensor& x);
Tensor i1(const Tensor& x);
Tensor i0e(const Tensor& x);
Tensor i1e(const Tensor& x);

}  // namespace oarlock
