// The history of tensors that are changed in place.
//
// A write to a whole tensor gives it an "overwrite" node. A write to a view gives the view's base a
// "write_view" node, which makes the history of all the base's views stale. Each of those gets a
// "read_view" node when it is next used. Ops reach this code through core/upcalls.h.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Makes `x`, through every handle, show the memory of `data`. It keeps its history, and its earlier
// views keep the old memory. Only a leaf may change its shape or dtype, which drops its gradient.
void replace_data(const Tensor& x, const Tensor& data);
// The same for a copy of `x` that has just been made, and whose values are thus those of `x`.
void move_to_copy(const Tensor& x, const Tensor& copy);

}  // namespace oarlock
