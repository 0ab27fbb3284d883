#pragma once

#include "dispatch/node.h"

namespace oarlock {

// Adds `addend` to `total`, which may be undefined. Reuses a buffer that nobody else can see.
void add_gradient(Tensor& total, Tensor addend);

// Adds a pass's summed gradient to a leaf.
void accumulate_into_leaf(GradSlot& slot, Tensor gradient);

}  // namespace oarlock
