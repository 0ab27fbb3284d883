// Walking several strided tensors in step, one small rectangle at a time.
#pragma once

#include <array>
#include <cstdint>

#include "oarlock/tensor.h"

namespace oarlock::cpu {

// The corner of a rectangle of elements, and its strides.
struct Patch {
  char* data;
  int64_t row_stride;
  int64_t column_stride;

  template <class T>
  T* row(int64_t i) const {
    return reinterpret_cast<T*>(data) + i * row_stride;
  }
  // The rectangle whose corner is element (i, j) of this one.
  template <class T>
  Patch from(int64_t i, int64_t j) const {
    return {reinterpret_cast<char*>(row<T>(i) + j * column_stride), row_stride, column_stride};
  }
  Patch transposed() const { return {data, column_stride, row_stride}; }
};

// Copies a rectangle, converting its elements.
using ConvertPatch = void (*)(Patch to, Patch from, int64_t rows, int64_t columns);
ConvertPatch patch_converter(DType to, DType from);

// Cuts a destination, and sources that broadcast to it, into tiles. Axes are put in the
// destination's memory order and merged where every operand allows it.
class Tiling {
 public:
  static constexpr int kMostOperands = 4;
  // Tiles that transpose have this many times the elements, so that both ways they span lines.
  static constexpr int64_t kTransposedGrowth = 4;

  struct Tile {
    int64_t rows;
    int64_t columns;
    std::array<Patch, kMostOperands> patches;
  };

  // operands[0] is the destination, which is not empty.
  Tiling(const Tensor* const* operands, int count, int64_t tile_elements);

  int64_t tile_count() const { return tile_count_; }
  int64_t elements_per_tile() const { return tile_rows_ * tile_columns_; }
  // For parallel_for, if an element costs this much where all operands lie alike.
  int64_t work_per_tile(int64_t cost) const {
    return elements_per_tile() * (transposes_ ? cost + 3 : cost);
  }
  Tile tile(int64_t index) const;

 private:
  struct Axis {
    int64_t size;
    std::array<int64_t, kMostOperands> strides;
  };

  void collect_axes(const Tensor* const* operands);
  void choose_tile(int64_t tile_elements);

  int count_;
  int rank_ = 0;
  bool transposes_ = false;
  std::array<Axis, kMaxRank> axes_;  // The innermost first: columns, rows, then the rest.
  std::array<char*, kMostOperands> data_;
  std::array<int64_t, kMostOperands> item_sizes_;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t tiles_down_ = 1;
  int64_t tiles_across_ = 1;
  int64_t tile_count_ = 1;
};

}  // namespace oarlock::cpu
