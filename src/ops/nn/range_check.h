// Refusing values outside a loss's domain, without reading them on the host.
#pragma once

#include "oarlock/tensor.h"
#include "op/attrs/range_check.h"

namespace oarlock {

// A copy of `x`, which is float32 or float64. A value below zero is an error.
Tensor checked_non_negative(const Tensor& x, CheckedOperand operand);

// `x` as int64. It is an error if it holds no integers.
Tensor as_integers(const Tensor& x, CheckedOperand operand);
// The same, and a value outside [lowest, highest] is an error too.
Tensor checked_integers(const Tensor& x, CheckedOperand operand, int64_t lowest, int64_t highest);

}  // namespace oarlock
