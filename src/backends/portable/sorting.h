#pragma once

#include "backends/portable/launch.h"

namespace oarlock::portable {

// Flat int64 tensors. The key of an integer is itself, if the order ascends.
struct Sorted {
  Tensor keys;
  Tensor positions;
};

// A stable sort of each row of `length` elements of the contiguous `x`.
Sorted sort_rows(Place place, const Tensor& x, int64_t length, bool descending);

}  // namespace oarlock::portable
