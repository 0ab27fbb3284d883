// Views of the same bytes as another dtype.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Between complex numbers and a last axis of their two parts. as_complex copies only if the parts
// do not lie as a complex number's do.
Tensor as_complex(const Tensor& x);
Tensor as_real(const Tensor& x);
// The same bytes as another dtype, to which the last axis adapts; `x` itself if it has that one.
Tensor bit_cast(const Tensor& x, DType dtype);

}  // namespace oarlock
