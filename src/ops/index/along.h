#pragma once

#include "ops/common.h"

namespace oarlock {

// The shape that `indices` stand for when they run along `axis` of `x`, in take_along_axis and
// put_along_axis. Checks both.
Shape shape_along(const Tensor& x, const Tensor& indices, int axis, bool broadcast,
                  std::string_view op);

// A view of the first shape[i] elements of each axis i but `whole_axis`.
Tensor corner_of(const Tensor& x, const Shape& shape, int whole_axis = -1);

}  // namespace oarlock
