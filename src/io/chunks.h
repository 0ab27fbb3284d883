// Reading a tensor's elements with a bounded amount of memory.
#pragma once

#include <cstdint>

#include "oarlock/tensor.h"

namespace oarlock {

// A contiguous host tensor with the first of the elements [begin, end) of `x`, in row-major order:
// at least one, and at most a few megabytes. It is a view of `x` where it can be.
Tensor read_chunk(const Tensor& x, int64_t begin, int64_t end);

}  // namespace oarlock
