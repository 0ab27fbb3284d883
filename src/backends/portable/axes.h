#pragma once

#include <span>

#include "op/op.h"

namespace oarlock::portable {

// Axes along which several operands are walked together, innermost first. Those of length 1 are
// left out, and neighbours are merged where every operand allows it.
struct Axes {
  enum class Order : uint8_t {
    kRowMajor,
    kOfFirstOperand,  // As it lies in memory.
  };

  // `operands` holds each one's strides for `shape`. Only the axes in the mask `taken` count.
  Axes(const Shape& shape, std::span<const Dims> operands, Order order, uint64_t taken = ~0ULL);

  int rank() const { return sizes.size(); }
  int64_t& stride(int axis, int operand) { return strides[axis * operand_count + operand]; }
  int64_t stride(int axis, int operand) const { return strides[axis * operand_count + operand]; }

  int operand_count;
  int64_t count = 1;  // Of elements.
  Dims sizes;
  SmallVector<int64_t, 16> strides;
};

// The mask of axes [first, last).
constexpr uint64_t axes_between(int64_t first, int64_t last) {
  return (uint64_t{1} << last) - (uint64_t{1} << first);
}

// The strides with which those elements are broadcast to `rank` axes.
Dims broadcast_strides(const Shape& shape, const Dims& strides, int rank);
inline Dims broadcast_strides(const Tensor& x, int rank) {
  return x.defined() ? broadcast_strides(x.shape(), x.strides(), rank) : Dims(rank, 0);
}

}  // namespace oarlock::portable
