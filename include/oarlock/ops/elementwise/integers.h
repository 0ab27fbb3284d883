// Shifts, divisors and multiples of integers.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// A shift by a negative count, or by the width of the dtype or more, moves every bit out.
Tensor bitwise_left_shift(const Operand& x, const Operand& y);
// An arithmetic shift repeats the sign bit, and a logical one brings in zeros.
Tensor bitwise_right_shift(const Operand& x, const Operand& y, bool is_arithmetic = true);
Tensor gcd(const Operand& x, const Operand& y);
Tensor lcm(const Operand& x, const Operand& y);

}  // namespace oarlock
