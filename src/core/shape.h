// Arithmetic on shapes and strides.
#pragma once

#include <cstdint>
#include <string_view>

#include "oarlock/small_vector.h"

namespace oarlock {

// Where a tensor's elements lie in its storage, counted in elements.
struct Geometry {
  Shape shape;
  Dims strides;
  int64_t offset = 0;
};

// These raise an error instead of wrapping around.
int64_t checked_add(int64_t a, int64_t b, std::string_view op = {});
int64_t checked_multiply(int64_t a, int64_t b, std::string_view op = {});
// Also refuses negative sizes and more than kMaxRank axes.
int64_t checked_numel(const Shape& shape, std::string_view op = {});

// The product of sizes [first, last) of a valid shape.
inline int64_t product(const Shape& shape, int64_t first, int64_t last) {
  int64_t result = 1;
  for (int64_t axis = first; axis < last; ++axis) result *= shape[axis];
  return result;
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Maps [-rank, rank) to [0, rank). A 0-d tensor accepts axes 0 and -1.
int normalize_axis(int64_t axis, int rank, std::string_view op);
// One bit per listed axis; an empty list means every axis. Repeats are refused.
uint32_t axis_mask(const Dims& axes, int rank, std::string_view op);
constexpr bool has_axis(uint64_t mask, int64_t axis) { return (mask >> axis & 1U) != 0; }

Shape broadcast_shapes(const Shape& a, const Shape& b, std::string_view op = {});
bool broadcasts_to(const Shape& from, const Shape& to);

Dims contiguous_strides(const Shape& shape);
// For a shape [N, C, ...]: strides that put C innermost.
Dims channels_last_strides(const Shape& shape);
// Whether two stride lists address `shape` alike; axes of length 1 do not count.
bool same_strides(const Shape& shape, const Dims& a, const Dims& b);

// The position on the innermost axis, of that length. `index` is left counting along the others.
inline int64_t take_coordinate(int64_t& index, int64_t length) {
  const int64_t outer = index < length ? 0 : index / length;  // Dividing is slow.
  const int64_t position = index - outer * length;
  index = outer;
  return position;
}

// Whether the elements fill a span of memory from the first on, with the axes in any order.
bool is_dense(const Shape& shape, const Dims& strides);

// The lowest and one past the highest element offset, relative to the first element.
struct Extent {
  int64_t begin = 0;
  int64_t end = 0;
};
Extent extent_of(const Shape& shape, const Dims& strides);
// False only if every index has an element of its own.
bool may_overlap_itself(const Shape& shape, const Dims& strides);

}  // namespace oarlock
