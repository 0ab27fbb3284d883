#pragma once

#include "backends/portable/launch.h"

namespace oarlock::portable {

// c = a b + addend, for each matrix of a batch. The batch axes and the addend are broadcast to c,
// and any strides will do. The addend may be undefined, or c itself.
void gemm(const Tensor& c, const Tensor& a, const Tensor& b, const Tensor& addend = {});

// A view with the last two axes swapped.
Tensor transposed(const Tensor& x);
// A view with another shape, whose elements follow each other in row-major order.
Tensor viewed_as(const Tensor& dense, const Shape& shape);

}  // namespace oarlock::portable
