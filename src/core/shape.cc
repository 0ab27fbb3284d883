#include "core/shape.h"

#include <algorithm>
#include <cstdlib>

#include "core/check.h"

namespace oarlock {

int64_t checked_add(int64_t a, int64_t b, std::string_view op) {
  int64_t result = 0;
  check(!__builtin_add_overflow(a, b, &result), op, "the size {} + {} overflows 64 bits", a, b);
  return result;
}

int64_t checked_multiply(int64_t a, int64_t b, std::string_view op) {
  int64_t result = 0;
  check(!__builtin_mul_overflow(a, b, &result), op, "the size {} * {} overflows 64 bits", a, b);
  return result;
}

int64_t checked_numel(const Shape& shape, std::string_view op) {
  check(shape.size() <= kMaxRank, op, "{} axes are more than the limit of {}", shape.size(),
        kMaxRank);
  // Empty axes count as 1 here, so that no partial product, stride or byte count can overflow.
  constexpr int64_t kMostElements = INT64_MAX / 32;
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    check(size >= 0, op, "the shape {} has a negative size", shape);
    empty |= size == 0;
    check(!__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) &&
              count <= kMostElements,
          op, "the shape {} has too many elements; the limit is 2^58 - 1", shape);
  }
  return empty ? 0 : count;
}

int normalize_axis(int64_t axis, int rank, std::string_view op) {
  const int bound = std::max(rank, 1);
  check(axis >= -bound && axis < bound, op, "axis {} is out of range for {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + bound : axis);
}

uint32_t axis_mask(const Dims& axes, int rank, std::string_view op) {
  const uint32_t all = (1U << rank) - 1;
  if (axes.empty()) return all;
  uint32_t mask = 0;
  for (const int64_t axis : axes) {
    const uint32_t bit = 1U << normalize_axis(axis, rank, op);
    check((mask & bit) == 0, op, "the axes {} name one axis twice", axes);
    mask |= bit;
  }
  return mask & all;
}

Shape broadcast_shapes(const Shape& a, const Shape& b, std::string_view op) {
  const bool a_is_longer = a.size() >= b.size();
  Shape result = a_is_longer ? a : b;
  const Shape& shorter = a_is_longer ? b : a;
  const int lead = result.size() - shorter.size();
  for (int axis = 0; axis < shorter.size(); ++axis) {
    int64_t& size = result[lead + axis];
    if (size == 1) size = shorter[axis];
    check(shorter[axis] == size || shorter[axis] == 1, op, "the shapes {} and {} do not broadcast",
          a, b);
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  const int lead = to.size() - from.size();
  if (lead < 0) return false;
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[lead + axis]) return false;
  }
  return true;
}

Dims contiguous_strides(const Shape& shape) {
  Dims strides = shape;
  uint64_t stride = 1;  // Unsigned: the shape may not have been checked yet.
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Dims channels_last_strides(const Shape& shape) {
  Shape stored = shape;
  stored.erase_at(1);
  stored.push_back(shape[1]);
  Dims strides = contiguous_strides(stored);
  strides.pop_back();
  strides.insert_at(1, 1);
  return strides;
}

bool same_strides(const Shape& shape, const Dims& a, const Dims& b) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

bool is_dense(const Shape& shape, const Dims& strides) {
  // Each axis must step over all that lie further in.
  for (int axis = 0; axis < shape.size(); ++axis) {
    int64_t inner = 1;
    for (int other = 0; other < shape.size(); ++other) {
      if (std::pair(strides[other], other) < std::pair(strides[axis], axis)) inner *= shape[other];
    }
    if (shape[axis] != 1 && strides[axis] != inner) return false;
  }
  return true;
}

Extent extent_of(const Shape& shape, const Dims& strides) {
  Extent extent{0, 1};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    const int64_t reach = checked_multiply(shape[axis] - 1, strides[axis]);
    int64_t& side = reach < 0 ? extent.begin : extent.end;
    side = checked_add(side, reach);
  }
  return extent;
}

bool may_overlap_itself(const Shape& shape, const Dims& strides) {
  SmallVector<std::pair<int64_t, int64_t>, kMaxRank> axes;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return false;
    if (shape[axis] > 1) axes.push_back({std::abs(strides[axis]), shape[axis]});
  }
  std::sort(axes.begin(), axes.end());
  int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return true;
    reach += stride * (size - 1);
  }
  return false;
}

}  // namespace oarlock
