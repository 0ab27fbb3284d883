// Views that not all strides allow. Their infer functions then add no output.
#pragma once

#include "ops/common.h"

namespace oarlock {

// Undefined if the logical layout of `x` allows no such view.
Tensor view_if_possible(const OpDef& op, const Tensor& x, Attrs attrs);

// As contiguous, but always a copy.
Tensor row_major_copy(const Tensor& x);

// Makes a view of a temporary into a tensor of its own, which programs see as row-major. Nothing
// else may alias the view.
Tensor detached_from_base(Tensor view);

}  // namespace oarlock
