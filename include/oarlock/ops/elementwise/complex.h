// The parts of complex numbers.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor conj(const Tensor& x);
Tensor real(const Tensor& x);
Tensor imag(const Tensor& x);
Tensor complex(const Tensor& real, const Tensor& imag);

}  // namespace oarlock
