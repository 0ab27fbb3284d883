// Views whose elements may overlap. One that overlaps cannot be written to.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// A view of the memory behind `x`. As in Paddle, strides count elements, and the offset counts
// bytes from the start of that memory, not from the first element of `x`.
Tensor as_strided(const Tensor& x, const Shape& shape, const Dims& strides,
                  int64_t byte_offset = 0);
// Windows of `size` elements, `step` apart. They run along `axis`, and each along a new last axis.
Tensor sliding_windows(const Tensor& x, int64_t axis, int64_t size, int64_t step);

}  // namespace oarlock
