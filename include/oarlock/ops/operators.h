// The unary operators. tensor.h has the binary ones.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor operator-(const Tensor& x);
Tensor operator~(const Tensor& x);

}  // namespace oarlock
