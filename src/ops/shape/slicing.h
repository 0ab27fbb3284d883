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
inline constexpr int kCellsPerRange = sizeof(AxisRange) / sizeof(int64_t);
using AxisRanges = SmallVector<AxisRange, 6>;

// A view of the given ranges of the leading axes.
Tensor slice_view(const Tensor& x, const AxisRanges& ranges);

// The ranges that take all of the first `count` axes.
AxisRanges whole_axes(const Shape& shape, int count);

inline constexpr int64_t kMostPieces = 1 << 26;

// As normalize_axis, but a 0-d tensor has none.
int existing_axis(const Tensor& x, int64_t axis, std::string_view op);

// Programs written for Paddle write to the parts of a split, and expect x to stay as it was.
std::vector<Tensor> split_copies(const Tensor& x, const IntOrList& parts, int64_t axis);

// Adds leading axes up to `rank`.
std::vector<Tensor> with_rank(const std::vector<Tensor>& tensors, int rank);

}  // namespace oarlock
