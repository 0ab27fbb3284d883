// Views that not all strides allow. Their infer functions then add no output.
#pragma once

#include "ops/common.h"

namespace oarlock {

// Undefined if the logical layout of `x` allows no such view.
Tensor view_if_possible(const OpDef& op, const Tensor& x, Attrs attrs);

// As contiguous, but always a copy.
Tensor row_major_copy(const Tensor& x);

}  // namespace oarlock
