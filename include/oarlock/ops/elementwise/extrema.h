// The larger or smaller of two operands, and bounds.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor maximum(const Operand& x, const Operand& y);
Tensor minimum(const Operand& x, const Operand& y);
// As maximum and minimum, but a number wins over NaN.
Tensor fmax(const Tensor& x, const Tensor& y);
Tensor fmin(const Tensor& x, const Tensor& y);
Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max);

}  // namespace oarlock
