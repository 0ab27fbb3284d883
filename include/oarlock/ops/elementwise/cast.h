// Conversion to another dtype.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// `x` itself if it has that dtype already.
Tensor cast(const Tensor& x, DType dtype);

}  // namespace oarlock
