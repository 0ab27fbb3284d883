// Comparisons, logic and selection.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor equal(const Operand& x, const Operand& y);
Tensor not_equal(const Operand& x, const Operand& y);
Tensor less_than(const Operand& x, const Operand& y);
Tensor less_equal(const Operand& x, const Operand& y);
Tensor greater_than(const Operand& x, const Operand& y);
Tensor greater_equal(const Operand& x, const Operand& y);
// |x - y| <= atol + rtol * |y|, for operands of one shape and dtype.
Tensor isclose(const Tensor& x, const Tensor& y, double rtol = 1e-5, double atol = 1e-8,
               bool equal_nan = false);
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

Tensor logical_not(const Tensor& x);
Tensor logical_and(const Operand& x, const Operand& y);
Tensor logical_or(const Operand& x, const Operand& y);
Tensor logical_xor(const Operand& x, const Operand& y);
Tensor bitwise_not(const Tensor& x);
Tensor bitwise_and(const Operand& x, const Operand& y);
Tensor bitwise_or(const Operand& x, const Operand& y);
Tensor bitwise_xor(const Operand& x, const Operand& y);

Tensor where(const Tensor& condition, const Operand& x, const Operand& y);
Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value);
// 1 where x is positive, y where it is zero, and 0 elsewhere.
Tensor heaviside(const Tensor& x, const Tensor& y);

}  // namespace oarlock
