// The parts and the special values of floating-point numbers.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor signbit(const Tensor& x);
// The magnitude of `x` with the sign of `y`.
Tensor copysign(const Tensor& x, const Operand& y);
// x - trunc(x)
Tensor frac(const Tensor& x);

// x = mantissa * 2^exponent, where 0.5 <= |mantissa| < 1. Both have the dtype of `x`. Zeros,
// infinities and NaN are their own mantissas, with the exponent 0.
struct FloatParts {
  Tensor mantissa;
  Tensor exponent;
};
FloatParts frexp(const Tensor& x);
// x * 2^y, in float64 if either operand is, and else in float32.
Tensor ldexp(const Tensor& x, const Tensor& y);
// The neighbour of `x` in the direction of `y`, in float32 or float64. It has no gradient.
Tensor nextafter(const Tensor& x, const Tensor& y);

Tensor isposinf(const Tensor& x);
Tensor isneginf(const Tensor& x);
// By default, infinities become the largest and the lowest finite number.
Tensor nan_to_num(const Tensor& x, double nan = 0, std::optional<double> posinf = {},
                  std::optional<double> neginf = {});

}  // namespace oarlock
