// The sum.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Bools and integers sum to int64.
Tensor sum(const Tensor& x, const Dims& axes = {}, bool keepdim = false);

}  // namespace oarlock
