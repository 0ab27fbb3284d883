// Cuts a convolution into tiles of result pixels, and stages what each tile reads: a copy with the
// channels innermost and the padding written out, small enough to stay in the cache. The products
// then need no bounds checks, whatever the strides of the image.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/conv/offset_gemm.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/tensor_impl.h"
#include "op/attrs/window.h"

namespace oarlock::cpu {

// A position, size or stride over four axes: image, depth, row and column.
using Quad = std::array<int64_t, kWindowAxes + 1>;

inline int64_t dot(const Quad& a, const Quad& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

// The offsets of all points of a grid, in row-major order.
inline std::vector<int64_t> grid_offsets(const Quad& sizes, const Quad& strides) {
  std::vector<int64_t> offsets(checked_numel({sizes[0], sizes[1], sizes[2], sizes[3]}));
  int64_t* next = offsets.data();
  for (int64_t n = 0; n < sizes[0]; ++n) {
    for (int64_t d = 0; d < sizes[1]; ++d) {
      for (int64_t h = 0; h < sizes[2]; ++h) {
        const int64_t line = dot({n, d, h, 0}, strides);
        for (int64_t w = 0; w < sizes[3]; ++w) *next++ = line + w * strides[3];
      }
    }
  }
  return offsets;
}

// A tensor of shape [N, C, ...], with absent spatial axes given length 1.
template <class T>
struct Images {
  explicit Images(const Tensor& x)
      : data(host_data<T>(x)),
        sizes{x.shape()[0], 1, 1, 1},
        strides{x.strides()[0]},
        channels(x.shape()[1]),
        channel_stride(channels == 1 ? 1 : x.strides()[1]) {
    std::copy_backward(x.shape().begin() + 2, x.shape().end(), sizes.end());
    std::copy_backward(x.strides().begin() + 2, x.strides().end(), strides.end());
  }

  T* data;
  Quad sizes;
  Quad strides;
  int64_t channels;
  int64_t channel_stride;
};

// How the results are cut up. Each term of a result is one tap of one of `term_channels` channels.
template <class T>
struct Tiling {
  Tiling(const Images<T>& source, const Window& window, const Images<T>& results,
         int64_t term_channels)
      : source(source), results(results), axes{WindowAxis{}, window[0], window[1], window[2]} {
    constexpr int64_t kTileBytes = 192 << 10;
    constexpr int64_t kFewestPixels = 64;
    constexpr int64_t kMostPixels = 1024;
    pixels = checked_numel({results.sizes.begin(), results.sizes.end()});
    const int64_t fitting = kTileBytes / kItem / (source.channels + results.channels);
    const int64_t share = pixels / planned_threads() / 4;
    int64_t room = std::clamp(std::min(fitting, share), kFewestPixels, kMostPixels);
    // Pixels a large power of two apart would compete for a few cache sets.
    staged_size = source.channels + (source.channels * kItem % 256 == 0 ? 64 / kItem : 0);
    for (int i = kWindowAxes; i >= 0; --i) {
      // A tile may exceed the aim by half, rather than leave a sliver.
      const int64_t size = results.sizes[i];
      tile[i] = ceil_div(size, std::max<int64_t>(1, (size + room / 2) / room));
      counts[i] = ceil_div(size, tile[i]);
      count *= counts[i];
      room = std::max<int64_t>(1, room / tile[i]);
      gathered[i] = axes[i].kernel > 0 && axes[i].span(tile[i]) / tile[i] / 2 > axes[i].kernel;
      staged_axes[i] = axes[i];
      if (gathered[i]) {
        staged_axes[i].stride = axes[i].kernel;
        staged_axes[i].dilation = 1;
      }
      staged_strides[i] = staged_size;
      staged_size =
          checked_multiply(staged_size, std::max<int64_t>(1, staged_axes[i].span(tile[i])));
    }
    terms = grid_offsets({axes[1].kernel, axes[2].kernel, axes[3].kernel, term_channels},
                         {step(1, &WindowAxis::dilation, axes[1].kernel),
                          step(2, &WindowAxis::dilation, axes[2].kernel),
                          step(3, &WindowAxis::dilation, axes[3].kernel), 1});
  }

  // The distance in the staged copy between `count` neighbouring windows or taps.
  int64_t step(int axis, int64_t WindowAxis::*setting, int64_t count) const {
    return count > 1 ? staged_axes[axis].*setting * staged_strides[axis] : 0;
  }
  // How far a staged position lies from the tile's first, in the image.
  int64_t distance(int axis, int64_t position) const {
    if (!gathered[axis]) return position;
    const WindowAxis& along = axes[axis];
    return position / along.kernel * along.stride + position % along.kernel * along.dilation;
  }
  // The cost of one tile, for parallel_for.
  int64_t work_per_tile() const {
    return ceil_div(pixels, count) * packed_width(results.channels) * (std::ssize(terms) / 16 + 1);
  }

  static constexpr int64_t kItem = sizeof(T);
  Images<T> source;
  Images<T> results;
  std::array<WindowAxis, kWindowAxes + 1> axes;
  // Where long strides or dilations skip most of an axis, only each window's taps are staged.
  std::array<bool, kWindowAxes + 1> gathered;
  std::array<WindowAxis, kWindowAxes + 1> staged_axes;
  int64_t pixels;
  Quad tile;
  Quad counts;
  int64_t count = 1;
  Quad staged_strides;
  int64_t staged_size;
  std::vector<int64_t> terms;  // Offsets from the start of a staged window.
};

// One thread's current tile.
template <class T>
class Tile {
 public:
  explicit Tile(const Tiling<T>& tiling)
      : tiling_(tiling), staged_(checked_add(tiling.staged_size, kMostLanes)) {}

  void stage(int64_t index) {
    Quad origin;
    Quad sizes;
    Quad steps;
    for (int i = kWindowAxes; i >= 0; --i) {
      origin[i] = index % tiling_.counts[i] * tiling_.tile[i];
      index /= tiling_.counts[i];
      sizes[i] = std::min(tiling_.tile[i], tiling_.results.sizes[i] - origin[i]);
      steps[i] = tiling_.step(i, &WindowAxis::stride, sizes[i]);
    }
    if (sizes != sizes_) {
      sizes_ = sizes;
      windows_ = grid_offsets(sizes, steps);
      result_pixels_ = grid_offsets(sizes, tiling_.results.strides);
    }
    results_ = tiling_.results.data + dot(origin, tiling_.results.strides);
    if (!tiling_.terms.empty()) copy_source(origin);
  }

  const T* staged() const { return staged_.data(); }
  Offsets windows() const { return windows_; }  // Where each pixel's window starts in staged().
  T* results() const { return results_; }
  Offsets result_pixels() const { return result_pixels_; }

 private:
  void copy_source(const Quad& origin) const {
    const Images<T>& source = tiling_.source;
    Quad start;
    Quad extent;
    for (int i = 0; i <= kWindowAxes; ++i) {
      start[i] = origin[i] * tiling_.axes[i].stride - tiling_.axes[i].before;
      extent[i] = tiling_.staged_axes[i].span(sizes_[i]);
    }
    for (int64_t n = 0; n < extent[0]; ++n) {
      for (int64_t d = 0; d < extent[1]; ++d) {
        const int64_t depth = start[1] + tiling_.distance(1, d);
        for (int64_t h = 0; h < extent[2]; ++h) {
          const int64_t row = start[2] + tiling_.distance(2, h);
          T* line = staged_.data() + dot({n, d, h, 0}, tiling_.staged_strides);
          if (!is_inside(1, depth) || !is_inside(2, row)) {
            std::fill_n(line, extent[3] * tiling_.staged_strides[3], T{0});
            continue;
          }
          const T* from = source.data + dot({start[0] + n, depth, row, 0}, source.strides);
          copy_row(from, start[3], extent[3], line);
        }
      }
    }
  }

  bool is_inside(int axis, int64_t position) const {
    return position >= 0 && position < tiling_.source.sizes[axis];
  }

  void copy_row(const T* row, int64_t start, int64_t extent, T* line) const {
    const int64_t stride = tiling_.source.strides[3];
    const int64_t pitch = tiling_.staged_strides[3];
    if (tiling_.gathered[3]) {
      for (int64_t w = 0; w < extent; ++w, line += pitch) {
        if (const int64_t column = start + tiling_.distance(3, w); is_inside(3, column)) {
          copy_pixels(row + column * stride, 1, line);
        } else {
          std::fill_n(line, pitch, T{0});
        }
      }
      return;
    }
    // The staged positions [first, last) are inside the image.
    const int64_t first = std::clamp<int64_t>(-start, 0, extent);
    const int64_t last = std::clamp(tiling_.source.sizes[3] - start, first, extent);
    std::fill_n(line, first * pitch, T{0});
    if (first < last)
      copy_pixels(row + (start + first) * stride, last - first, line + first * pitch);
    std::fill(line + last * pitch, line + extent * pitch, T{0});
  }

  void copy_pixels(const T* from, int64_t count, T* to) const {
    const int64_t channels = tiling_.source.channels;
    const int64_t channel_stride = tiling_.source.channel_stride;
    const int64_t stride = tiling_.source.strides[3];
    const int64_t pitch = tiling_.staged_strides[3];
    if (channel_stride == 1 && stride == channels && pitch == channels) {
      std::copy_n(from, count * channels, to);
    } else if (channel_stride == 1) {
      for (int64_t w = 0; w < count; ++w) std::copy_n(from + w * stride, channels, to + w * pitch);
    } else {
      for (int64_t c = 0; c < channels; ++c, from += channel_stride) {
        for (int64_t w = 0; w < count; ++w) to[w * pitch + c] = from[w * stride];
      }
    }
  }

  const Tiling<T>& tiling_;
  Scratch<T> staged_;
  Quad sizes_ = {};
  std::vector<int64_t> windows_;
  std::vector<int64_t> result_pixels_;
  T* results_ = nullptr;
};

}  // namespace oarlock::cpu
