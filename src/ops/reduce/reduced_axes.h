// What a set of reduced axes, one bit for each, does to a shape.
#pragma once

#include "core/shape.h"
#include "op/attrs/reduction.h"

namespace oarlock {

inline Shape reduced_shape(const Shape& shape, const ReduceAttrs& attrs) {
  Shape result;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(attrs.axes, axis)) {
      result.push_back(shape[axis]);
    } else if (attrs.keepdim != 0) {
      result.push_back(1);
    }
  }
  return result;
}

inline int64_t reduced_count(const Shape& shape, int64_t axes) {
  int64_t count = 1;
  for (int axis = 0; axis < shape.size(); ++axis) count *= has_axis(axes, axis) ? shape[axis] : 1;
  return count;
}

// The permutation that moves them behind the other axes.
inline Dims reduced_axes_last(int rank, int64_t axes) {
  Dims perm;
  for (const bool reduced : {false, true}) {
    for (int axis = 0; axis < rank; ++axis) {
      if (has_axis(axes, axis) == reduced) perm.push_back(axis);
    }
  }
  return perm;
}

}  // namespace oarlock
