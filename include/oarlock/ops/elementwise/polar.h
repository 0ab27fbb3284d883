// Polar coordinates.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// sqrt(x^2 + y^2), without overflow. At the origin its gradient is taken as zero.
Tensor hypot(const Operand& x, const Operand& y);
// In radians. That of a negative real number is pi.
Tensor angle(const Tensor& x);
// x / |x|, or 0 for 0.
Tensor sgn(const Tensor& x);
// The complex numbers with these magnitudes and angles.
Tensor polar(const Tensor& abs, const Tensor& angle);
// Where the imaginary part is zero.
Tensor isreal(const Tensor& x);

}  // namespace oarlock
