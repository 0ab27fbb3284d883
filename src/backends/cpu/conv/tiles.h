// Cuts a convolution into tiles of result pixels, whose windows are then read without bounds
// checks.
//
// Windows of one tap that lie inside the image are read in place, and a tile is any range of
// pixels. Otherwise a tile is a box, and what it reads is staged: copied with the padding written
// out, small enough to stay in the cache.
#pragma once

#include <optional>

#include "backends/cpu/conv/correlation.h"
#include "core/allocator.h"

namespace oarlock::cpu {

template <class T>
struct Tiling {
  // There are enough tiles for `shares` threads.
  Tiling(const ImagePair<T>& images, int64_t shares)
      : source(images.source),
        results(images.results),
        axes{WindowAxis{}, images.window[0], images.window[1], images.window[2]},
        pixels(images.pixels()),
        is_in_place(reads_in_place(images)),
        is_planar(source.channel_stride != 1) {
    constexpr int64_t kTileBytes = 256 << 10;
    constexpr int64_t kFewestPixels = 96;
    constexpr int64_t kMostPixels = 576;
    const int64_t fitting = kTileBytes / kItem / (source.channels + results.channels);
    const int64_t room = std::clamp(fitting, kFewestPixels, kMostPixels);
    if (is_in_place) {
      count = std::min(pixels, shares * ceil_div(pixels, shares * room));
      most_pixels = ceil_div(pixels, count);
    } else {
      cut_into_boxes(shares == 1 ? room : std::clamp<int64_t>(pixels / shares / 4, 48, room));
    }
    terms = grid_offsets(images.term_sizes(),
                         {channel_step, step(1, &WindowAxis::dilation, axes[1].kernel),
                          step(2, &WindowAxis::dilation, axes[2].kernel),
                          step(3, &WindowAxis::dilation, axes[3].kernel)});
  }

  static bool reads_in_place(const ImagePair<T>& images) {
    return images.source.channel_stride == 1 &&
           std::ranges::all_of(images.window, [](const WindowAxis& axis) {
             return axis.kernel == 1 && axis.before <= 0 &&
                    axis.span(axis.output) - axis.before <= axis.input;
           });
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

  static constexpr int64_t kItem = sizeof(T);
  Images<T> source;
  Images<T> results;
  std::array<WindowAxis, kWindowAxes + 1> axes;
  int64_t pixels;
  bool is_in_place;
  bool is_planar;  // The staged copy has its channels outermost, as the source has.
  int64_t count = 1;
  int64_t most_pixels = 1;  // In one tile.
  int64_t channel_step = 1;
  std::vector<int64_t> terms;  // Offsets from the start of a window.

  // Where long strides or dilations skip most of an axis, only each window's taps are staged.
  std::array<bool, kWindowAxes + 1> gathered = {};
  std::array<WindowAxis, kWindowAxes + 1> staged_axes;
  Quad tile = {};
  Quad counts = {};
  Quad staged_strides = {};
  int64_t staged_size = 0;

 private:
  void cut_into_boxes(int64_t room) {
    // Pixels a large power of two apart would compete for a few cache sets.
    staged_size =
        is_planar ? 1 : source.channels + (source.channels * kItem % 256 == 0 ? 64 / kItem : 0);
    for (int i = kWindowAxes; i >= 0; --i) {
      // A tile may exceed the aim by half, rather than leave a sliver.
      const int64_t size = results.sizes[i];
      tile[i] = ceil_div(size, std::max<int64_t>(1, (size + room / 2) / room));
      counts[i] = ceil_div(size, tile[i]);
      count *= counts[i];
      most_pixels *= tile[i];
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
    if (is_planar) {
      channel_step = staged_size;
      staged_size = checked_multiply(staged_size, source.channels);
    }
  }
};

// One thread's current tile.
template <class T>
class Tile {
 public:
  explicit Tile(const Tiling<T>& tiling) : tiling_(tiling) {
    if (!tiling.is_in_place) staged_.emplace(tiling.staged_size);
  }

  void stage(int64_t index) { tiling_.is_in_place ? list_pixels(index) : stage_box(index); }

  const T* source() const { return staged_ ? staged_->data() : tiling_.source.data; }
  Offsets windows() const { return windows_; }  // Where each pixel's window starts in source().
  T* results() const { return results_; }
  Offsets result_pixels() const { return result_pixels_; }

  // Adds the pixels that follow this tile's in memory, which are most likely the next tile's.
  void look_ahead_in_source(Lookahead& ahead) const {
    const int64_t count = std::ssize(windows_) * tiling_.source.channels;
    if (tiling_.is_in_place && windows_.back() - windows_.front() < count) {
      ahead.add(tiling_.source.data, windows_.front() + count, count);
    }
  }
  // In a tensor that is laid out as the results, whose first element stands for `origin`.
  void look_ahead_in_results(const T* tensor, const T* origin, Lookahead& ahead) const {
    const int64_t count = std::ssize(result_pixels_) * tiling_.results.channels;
    if (tiling_.results.channel_stride == 1 &&
        result_pixels_.back() - result_pixels_.front() < count) {
      ahead.add(tensor, results_ - origin + result_pixels_.front() + count, count);
    }
  }

 private:
  void list_pixels(int64_t index) {
    const Images<T>& results = tiling_.results;
    const int64_t each = tiling_.pixels / tiling_.count;
    const int64_t longer = tiling_.pixels % tiling_.count;
    const int64_t count = each + (index < longer ? 1 : 0);
    windows_.resize(count);
    result_pixels_.resize(count);
    results_ = results.data;
    Quad at;
    for (int64_t i = kWindowAxes, rest = index * each + std::min(index, longer); i >= 0; --i) {
      at[i] = take_coordinate(rest, results.sizes[i]);
    }
    for (int64_t done = 0; done < count;) {
      Quad read;
      for (int i = 0; i <= kWindowAxes; ++i) {
        read[i] = at[i] * tiling_.axes[i].stride - tiling_.axes[i].before;
      }
      const int64_t run = std::min(count - done, results.sizes[3] - at[3]);
      const int64_t window = dot(read, tiling_.source.strides);
      const int64_t window_step = run > 1 ? tiling_.axes[3].stride * tiling_.source.strides[3] : 0;
      const int64_t result = dot(at, results.strides);
      const int64_t result_step = results.strides[3];
      for (int64_t k = 0; k < run; ++k) {
        windows_[done + k] = window + k * window_step;
        result_pixels_[done + k] = result + k * result_step;
      }
      done += run;
      at[3] += run;
      for (int i = kWindowAxes; i > 0 && at[i] == results.sizes[i]; --i) {
        at[i] = 0;
        ++at[i - 1];
      }
    }
  }

  void stage_box(int64_t index) {
    Quad origin;
    Quad sizes;
    Quad steps;
    for (int i = kWindowAxes; i >= 0; --i) {
      origin[i] = take_coordinate(index, tiling_.counts[i]) * tiling_.tile[i];
      sizes[i] = std::min(tiling_.tile[i], tiling_.results.sizes[i] - origin[i]);
      steps[i] = tiling_.step(i, &WindowAxis::stride, sizes[i]);
    }
    if (sizes != sizes_) {
      sizes_ = sizes;
      windows_ = grid_offsets(sizes, steps);
      result_pixels_ = grid_offsets(sizes, tiling_.results.strides);
    }
    results_ = tiling_.results.data + dot(origin, tiling_.results.strides);
    if (tiling_.terms.empty()) return;
    const Images<T>& source = tiling_.source;
    for (int64_t plane = 0; plane < (tiling_.is_planar ? source.channels : 1); ++plane) {
      copy_box(origin, source.data + plane * source.channel_stride,
               staged_->data() + plane * tiling_.channel_step);
    }
  }

  void copy_box(const Quad& origin, const T* source, T* staged) const {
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
          T* line = staged + dot({n, d, h, 0}, tiling_.staged_strides);
          if (!is_inside(1, depth) || !is_inside(2, row)) {
            std::fill_n(line, extent[3] * tiling_.staged_strides[3], T{0});
            continue;
          }
          const T* from = source + dot({start[0] + n, depth, row, 0}, tiling_.source.strides);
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
    const int64_t channels = tiling_.is_planar ? 1 : tiling_.source.channels;
    const int64_t stride = tiling_.source.strides[3];
    const int64_t pitch = tiling_.staged_strides[3];
    if (stride == channels && pitch == channels) {
      std::copy_n(from, count * channels, to);
    } else {
      for (int64_t w = 0; w < count; ++w) std::copy_n(from + w * stride, channels, to + w * pitch);
    }
  }

  const Tiling<T>& tiling_;
  std::optional<Scratch<T>> staged_;
  Quad sizes_ = {};
  std::vector<int64_t> windows_;
  std::vector<int64_t> result_pixels_;
  T* results_ = nullptr;
};

}  // namespace oarlock::cpu
