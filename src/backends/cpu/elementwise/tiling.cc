#include "backends/cpu/elementwise/tiling.h"

#include <algorithm>
#include <cstdlib>

#include "core/tensor_impl.h"

namespace oarlock::cpu {

Tiling::Tiling(const Tensor* const* operands, int count, int64_t tile_elements) : count_(count) {
  for (int k = 0; k < count; ++k) {
    data_[k] = host_data<char>(*operands[k]);
    item_sizes_[k] = item_size(operands[k]->dtype());
  }
  collect_axes(operands);
  choose_tile(tile_elements);
}

void Tiling::collect_axes(const Tensor* const* operands) {
  const Shape& shape = operands[0]->shape();
  for (int from_end = 1; from_end <= shape.size(); ++from_end) {
    Axis axis{shape[shape.size() - from_end], {}};
    if (axis.size == 1) continue;
    for (int k = 0; k < count_; ++k) {
      const TensorImpl& x = operands[k]->impl();
      const int own = x.shape.size() - from_end;
      if (own >= 0 && x.shape[own] != 1) axis.strides[k] = x.strides[own];
    }
    int at = rank_++;
    for (; at > 0 && std::abs(axes_[at - 1].strides[0]) > std::abs(axis.strides[0]); --at) {
      axes_[at] = axes_[at - 1];
    }
    axes_[at] = axis;
  }
  int merged = std::min(rank_, 1);
  for (int i = 1; i < rank_; ++i) {
    Axis& inner = axes_[merged - 1];
    bool continues = true;
    for (int k = 0; k < count_; ++k)
      continues &= axes_[i].strides[k] == inner.strides[k] * inner.size;
    if (continues) {
      inner.size *= axes_[i].size;
    } else {
      axes_[merged++] = axes_[i];
    }
  }
  for (rank_ = merged; rank_ < 2; ++rank_) axes_[rank_] = {1, {}};
}

void Tiling::choose_tile(int64_t tile_elements) {
  constexpr int64_t kTransposedColumns = 64;
  constexpr int64_t kLongRow = 256;
  int64_t most_columns = tile_elements;
  // A source that runs along another axis is read in square tiles, so its cache lines are used up.
  for (int k = 1; k < count_ && !transposes_; ++k) {
    for (int i = 1; i < rank_ && !transposes_ && std::abs(axes_[0].strides[k]) > 1; ++i) {
      transposes_ = std::abs(axes_[i].strides[k]) == 1;
      if (transposes_) std::swap(axes_[1], axes_[i]);
    }
  }
  if (transposes_) {
    tile_elements *= kTransposedGrowth;
    most_columns = std::max(kTransposedColumns, tile_elements / axes_[1].size);
  }
  tile_columns_ = std::min(axes_[0].size, most_columns);
  if (axes_[0].size > tile_columns_) {
    // Near-equal widths, in whole cache lines.
    tiles_across_ = ceil_div(axes_[0].size, tile_columns_);
    tile_columns_ = std::min(tile_columns_, ceil_div(axes_[0].size, 16 * tiles_across_) * 16);
    tiles_across_ = ceil_div(axes_[0].size, tile_columns_);
  }
  // A single long row needs no gathering, and neither do rows that follow each other in memory.
  bool has_gaps = false;
  for (int k = 0; k < count_; ++k) {
    const int64_t pitch = axes_[1].strides[k];
    has_gaps |= axes_[0].strides[k] == 1 && pitch != axes_[0].size && pitch != 0;
  }
  if (axes_[1].size > 1 && (transposes_ || axes_[0].size < kLongRow || !has_gaps)) {
    tile_rows_ = std::min(axes_[1].size, tile_elements / tile_columns_);
  }
  if (axes_[1].size > tile_rows_) tiles_down_ = ceil_div(axes_[1].size, tile_rows_);
  tile_count_ = tiles_across_ * tiles_down_;
  for (int i = 2; i < rank_; ++i) tile_count_ *= axes_[i].size;
}

Tiling::Tile Tiling::tile(int64_t index) const {
  std::array<int64_t, kMostOperands> offsets = {};
  // Takes the next digit of the index, and moves along the axis by that many steps.
  const auto advance = [&](const Axis& axis, int64_t digits, int64_t step) {
    if (digits == 1 || index == 0) return int64_t{0};
    const int64_t position = index % digits * step;
    index /= digits;
    for (int k = 0; k < kMostOperands; ++k) offsets[k] += position * axis.strides[k];
    return position;
  };
  Tile tile;
  tile.columns =
      std::min(tile_columns_, axes_[0].size - advance(axes_[0], tiles_across_, tile_columns_));
  tile.rows = std::min(tile_rows_, axes_[1].size - advance(axes_[1], tiles_down_, tile_rows_));
  for (int i = 2; i < rank_; ++i) advance(axes_[i], axes_[i].size, 1);
  for (int k = 0; k < count_; ++k) {
    tile.patches[k] = {data_[k] + offsets[k] * item_sizes_[k], axes_[1].strides[k],
                       axes_[0].strides[k]};
  }
  return tile;
}

}  // namespace oarlock::cpu
