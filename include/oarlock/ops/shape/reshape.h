// Views of the same elements in another shape. A write to a view is a write to `x`.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// One size may be -1, and 0 copies that axis of `x`. Copies only if the strides allow no view.
Tensor reshape(const Tensor& x, const Shape& shape);
Tensor flatten(const Tensor& x, int64_t start_axis = 0, int64_t stop_axis = -1);

}  // namespace oarlock
