// Copies.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor clone(const Tensor& x);
// `x` itself if it is row-major already.
Tensor contiguous(const Tensor& x);

}  // namespace oarlock
