// Element-wise functions. Operands broadcast, and their dtypes are promoted as in Paddle.
#pragma once

#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// `x` itself if it has that dtype already.
Tensor cast(const Tensor& x, DType dtype);
Tensor clone(const Tensor& x);
// `x` itself if it is row-major already.
Tensor contiguous(const Tensor& x);

Tensor abs(const Tensor& x);
Tensor neg(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
// The nth derivative of digamma.
Tensor polygamma(const Tensor& x, int64_t n);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
Tensor round(const Tensor& x);
Tensor trunc(const Tensor& x);
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);
Tensor logical_not(const Tensor& x);
Tensor bitwise_not(const Tensor& x);
Tensor conj(const Tensor& x);
Tensor real(const Tensor& x);
Tensor imag(const Tensor& x);

Tensor relu(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor gelu(const Tensor& x, bool approximate = false);
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

Tensor add(const Operand& x, const Operand& y);
Tensor subtract(const Operand& x, const Operand& y);
Tensor multiply(const Operand& x, const Operand& y);
Tensor divide(const Operand& x, const Operand& y);
Tensor floor_divide(const Operand& x, const Operand& y);
Tensor remainder(const Operand& x, const Operand& y);
Tensor pow(const Operand& x, const Operand& y);
Tensor maximum(const Operand& x, const Operand& y);
Tensor minimum(const Operand& x, const Operand& y);
Tensor atan2(const Operand& x, const Operand& y);
Tensor equal(const Operand& x, const Operand& y);
Tensor not_equal(const Operand& x, const Operand& y);
Tensor less_than(const Operand& x, const Operand& y);
Tensor less_equal(const Operand& x, const Operand& y);
Tensor greater_than(const Operand& x, const Operand& y);
Tensor greater_equal(const Operand& x, const Operand& y);
Tensor logical_and(const Operand& x, const Operand& y);
Tensor logical_or(const Operand& x, const Operand& y);
Tensor logical_xor(const Operand& x, const Operand& y);
Tensor bitwise_and(const Operand& x, const Operand& y);
Tensor bitwise_or(const Operand& x, const Operand& y);
Tensor bitwise_xor(const Operand& x, const Operand& y);
Tensor complex(const Tensor& real, const Tensor& imag);
// As maximum and minimum, but a number wins over NaN.
Tensor fmax(const Tensor& x, const Tensor& y);
Tensor fmin(const Tensor& x, const Tensor& y);
// x + weight * (y - x)
Tensor lerp(const Tensor& x, const Tensor& y, const Operand& weight);
// log(x / (1 - x)), after clipping x to [epsilon, 1 - epsilon].
Tensor logit(const Tensor& x, std::optional<double> epsilon = {});
// 1 where x is positive, y where it is zero, and 0 elsewhere.
Tensor heaviside(const Tensor& x, const Tensor& y);

// These take operands of one shape and dtype.
Tensor add_n(const std::vector<Tensor>& terms);
// |x - y| <= atol + rtol * |y|
Tensor isclose(const Tensor& x, const Tensor& y, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);

Tensor where(const Tensor& condition, const Operand& x, const Operand& y);
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max);
// x * scale + bias, or (x + bias) * scale, in the dtype of `x`.
Tensor scale(const Tensor& x, const Operand& scale, const Scalar& bias = 0,
             bool bias_after_scale = true);

inline Tensor operator-(const Tensor& x) { return neg(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }
inline Tensor operator+(const Operand& x, const Operand& y) { return add(x, y); }
inline Tensor operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
inline Tensor operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
inline Tensor operator/(const Operand& x, const Operand& y) { return divide(x, y); }
inline Tensor operator%(const Operand& x, const Operand& y) { return remainder(x, y); }
inline Tensor operator==(const Operand& x, const Operand& y) { return equal(x, y); }
inline Tensor operator!=(const Operand& x, const Operand& y) { return not_equal(x, y); }
inline Tensor operator<(const Operand& x, const Operand& y) { return less_than(x, y); }
inline Tensor operator<=(const Operand& x, const Operand& y) { return less_equal(x, y); }
inline Tensor operator>(const Operand& x, const Operand& y) { return greater_than(x, y); }
inline Tensor operator>=(const Operand& x, const Operand& y) { return greater_equal(x, y); }
inline Tensor operator&(const Operand& x, const Operand& y) { return bitwise_and(x, y); }
inline Tensor operator|(const Operand& x, const Operand& y) { return bitwise_or(x, y); }
inline Tensor operator^(const Operand& x, const Operand& y) { return bitwise_xor(x, y); }

}  // namespace oarlock
