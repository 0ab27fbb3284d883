#pragma once

#include "dispatch/node.h"

namespace oarlock {

// Undoes broadcasting, type promotion and moves between places.
Tensor conform(Tensor gradient, const Shape& shape, DType dtype, Place place);

// Adds `addend` to `total`, which may be undefined. Reuses a buffer that nobody else can see.
// The sum is row-sparse only if both are.
void add_gradient(Tensor& total, Tensor addend);

// Adds a pass's summed gradient to a leaf.
void accumulate_into_leaf(GradSlot& slot, Tensor gradient);

}  // namespace oarlock
