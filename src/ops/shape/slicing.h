#pragma once

#include "ops/common.h"

namespace oarlock {

// What a slice takes of one axis. It lies inside the axis.
struct AxisRange {
  static constexpr int64_t kDropAxis = -1;  // As a length: take `start` alone, without the axis.

  int64_t start;
  int64_t length;
  int64_t step = 1;
};
using AxisRanges = SmallVector<AxisRange, 6>;

// A view of the given ranges of the leading axes.
Tensor slice_view(const Tensor& x, const AxisRanges& ranges);

// The ranges that take all of the first `count` axes.
AxisRanges whole_axes(const Shape& shape, int count);

}  // namespace oarlock
