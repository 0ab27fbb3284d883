// Arithmetic. operators.h has the same as operators.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor sign(const Tensor& x);
Tensor square(const Tensor& x);

Tensor add(const Operand& x, const Operand& y);
Tensor subtract(const Operand& x, const Operand& y);
Tensor multiply(const Operand& x, const Operand& y);
Tensor divide(const Operand& x, const Operand& y);
Tensor floor_divide(const Operand& x, const Operand& y);
Tensor remainder(const Operand& x, const Operand& y);
Tensor pow(const Operand& x, const Operand& y);
Tensor atan2(const Operand& x, const Operand& y);
// x * scale + bias, or (x + bias) * scale, in the dtype of `x`.
Tensor scale(const Tensor& x, const Operand& scale, const Scalar& bias = 0,
             bool bias_after_scale = true);
// The terms have one shape and dtype.
Tensor add_n(const std::vector<Tensor>& terms);
// x + weight * (y - x)
Tensor lerp(const Tensor& x, const Tensor& y, const Operand& weight);

}  // namespace oarlock
