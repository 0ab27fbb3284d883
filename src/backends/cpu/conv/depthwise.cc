// Depthwise convolution, in place. A vector of channels slides along a row for a block of results,
// so that each value that it loads serves all the taps that meet it.
#include "backends/cpu/conv/shards.h"
#include "core/work_stealing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/depthwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

constexpr int kBlock = 8;     // Results along a row.
constexpr int64_t kBand = 4;  // Rows that share what they load through the first-level cache.
template <class T>
constexpr int64_t kStrip = 4 * kLanes<T>;  // Channels.

// Taps that lie side by side in a row of the source: a row of the filter, or else a single tap.
struct Run {
  int64_t row;     // The offset of that row.
  int64_t column;  // Of the first tap, for the row's first result.
  int64_t tap;
};

// One block of results in a strip of channels.
template <class T>
struct Block {
  const T* source;
  std::span<const Run> runs;
  int64_t pixel_stride;
  int64_t columns;  // Of the source.
  int64_t stride;
  int64_t first;
  int64_t count;
  int64_t channels;
  int64_t tap_pitch;
};

enum class Care : uint8_t { kNone, kEdges, kEdgesAndLanes };

template <Care kCare, class T>
HWY_INLINE Vec<T> load_channels(const T* from, int64_t count) {
  return kCare == Care::kEdgesAndLanes ? load_first(from, count) : load(from);
}

// Calls meet(result, tap, values). For a single tap, kStride is 1 and the true one is in the step.
template <class T, int kTaps, int kStride, Care kCare, class Meet>
HWY_INLINE void slide(const Block<T>& block, const Run& run, int64_t channel, const Meet& meet) {
  const int64_t spacing = kTaps == 1 ? block.stride : 1;
  const int64_t step = spacing * block.pixel_stride;
  const int64_t first_column = block.first * block.stride + run.column;
  const T* from = block.source + run.row + first_column * block.pixel_stride + channel;
  const auto columns = static_cast<uint64_t>(block.columns);
#pragma GCC unroll 32
  for (int j = 0; j < (kBlock - 1) * kStride + kTaps; ++j, from += step) {
    if (kCare != Care::kNone && static_cast<uint64_t>(first_column + j * spacing) >= columns) {
      continue;
    }
    const Vec<T> values = load_channels<kCare>(from, block.channels - channel);
#pragma GCC unroll 7
    for (int tap = 0; tap < kTaps; ++tap) {
      if (j >= tap && (j - tap) % kStride == 0 && (j - tap) / kStride < kBlock) {
        meet((j - tap) / kStride, tap, values);
      }
    }
  }
}

template <class T, int kTaps, int kStride, Care kCare>
struct Kernels {
  // Into sums[result * kStrip + channel].
  static void correlate(const Block<T>& shared, const T* filters, T* to) {
    const Block<T> block = shared;
    for (int64_t channel = 0; channel < block.channels; channel += kLanes<T>) {
      Vec<T> sums[kBlock];
#pragma GCC unroll 8
      for (Vec<T>& sum : sums) sum = splat(T{0});
      for (const Run& run : block.runs) {
        Vec<T> weights[kTaps];
#pragma GCC unroll 7
        for (int tap = 0; tap < kTaps; ++tap) {
          weights[tap] = load(filters + (run.tap + tap) * block.tap_pitch + channel);
        }
        slide<T, kTaps, kStride, kCare>(block, run, channel,
                                        [&](int i, int tap, Vec<T> x) HWY_ATTR {
                                          sums[i] = hn::MulAdd(x, weights[tap], sums[i]);
                                        });
      }
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) store<T>(sums[i], to + i * kStrip<T> + channel);
    }
  }

  static void add_gradient(const Block<T>& shared, const T* results, int64_t result_stride, T* to) {
    const Block<T> block = shared;
    const int64_t count = kCare == Care::kNone ? kBlock : block.count;
    for (int64_t channel = 0; channel < block.channels; channel += kLanes<T>) {
      Vec<T> gradients[kBlock];
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) {
        gradients[i] = i < count ? load_channels<kCare>(results + i * result_stride + channel,
                                                        block.channels - channel)
                                 : splat(T{0});
      }
      for (const Run& run : block.runs) {
        Vec<T> sums[kTaps];
#pragma GCC unroll 7
        for (Vec<T>& sum : sums) sum = splat(T{0});
        // Zero times an infinite value would not do for a result that is absent.
        slide<T, kTaps, kStride, kCare>(block, run, channel,
                                        [&](int i, int tap, Vec<T> x) HWY_ATTR {
                                          if (i < count)
                                            sums[tap] = hn::MulAdd(x, gradients[i], sums[tap]);
                                        });
#pragma GCC unroll 7
        for (int tap = 0; tap < kTaps; ++tap) {
          T* total = to + (run.tap + tap) * block.tap_pitch + channel;
          store<T>(load(total) + sums[tap], total);
        }
      }
    }
  }
};

// The kernels for a window, by the care that a block needs.
template <class T>
struct KernelSet {
  template <int kTaps, int kStride>
  static KernelSet of() {
    using Plain = Kernels<T, kTaps, kStride, Care::kNone>;
    using Edges = Kernels<T, kTaps, kStride, Care::kEdges>;
    using Lanes = Kernels<T, kTaps, kStride, Care::kEdgesAndLanes>;
    return {kTaps,
            {Plain::correlate, Edges::correlate, Lanes::correlate},
            {Plain::add_gradient, Edges::add_gradient, Lanes::add_gradient}};
  }

  static KernelSet for_axis([[maybe_unused]] const WindowAxis& axis) {
    if constexpr (std::is_same_v<T, float> && kLanes < T >> 1) {
      if (axis.dilation == 1 && axis.stride == 1) {
        if (axis.kernel == 2) return of<2, 1>();
        if (axis.kernel == 3) return of<3, 1>();
        if (axis.kernel == 5) return of<5, 1>();
        if (axis.kernel == 7) return of<7, 1>();
      } else if (axis.dilation == 1 && axis.stride == 2) {
        if (axis.kernel == 3) return of<3, 2>();
        if (axis.kernel == 5) return of<5, 2>();
      }
    }
    return of<1, 1>();
  }

  int64_t taps;
  std::array<void (*)(const Block<T>&, const T*, T*), 3> correlate;
  std::array<void (*)(const Block<T>&, const T*, int64_t, T*), 3> add_gradient;
};

// Walks the blocks of a range of rows, which are counted over all images and depths.
template <class T>
class Walk {
 public:
  explicit Walk(const ImagePair<T>& images)
      : kernels(KernelSet<T>::for_axis(images.window[2])),
        tap_pitch(ceil_div(images.source.channels, kLanes<T>) * kLanes<T>),
        images_(images),
        is_large_(images.pixels() * images.source.channels > 1 << 21) {}

  // Calls visit(block, care, first channel, results).
  template <class Visit>
  HWY_INLINE void over_rows(int64_t begin, int64_t end, const Visit& visit) {
    const Images<T>& source = images_.source;
    const WindowAxis& axis = images_.window[2];
    const int64_t whole_channels = source.channels / kLanes<T> * kLanes<T>;
    for (int64_t top = begin; top < end; top += kBand) {
      const int64_t height = std::min(kBand, end - top);
      for (int64_t row = 0; row < height; ++row) list_runs(top + row, rows_[row]);
      for (int64_t first = 0; first < axis.output; first += kBlock) {
        const int64_t count = std::min<int64_t>(kBlock, axis.output - first);
        const int64_t left = first * axis.stride - axis.before;
        const bool is_inside =
            count == kBlock && left >= 0 && left + axis.span(count) <= axis.input;
        for (int64_t channel = 0, channels = 0; channel < source.channels; channel += channels) {
          const bool is_whole = channel < whole_channels;
          channels = std::min(kStrip<T>, (is_whole ? whole_channels : source.channels) - channel);
          const Care care = !is_whole   ? Care::kEdgesAndLanes
                            : is_inside ? Care::kNone
                                        : Care::kEdges;
          for (const Row& row : std::span(rows_.data(), height)) {
            if (is_large_)
              look_ahead(row, left * source.strides[3] + channel,
                         first * images_.results.strides[3] + channel, channels);
            visit(Block<T>{source.data + channel, row.runs, source.strides[3], axis.input,
                           axis.stride, first, count, channels, tap_pitch},
                  static_cast<int>(care), channel,
                  row.results + first * images_.results.strides[3] + channel);
          }
        }
      }
    }
  }

  const KernelSet<T> kernels;
  const int64_t tap_pitch;

 private:
  struct Row {
    std::vector<Run> runs;  // Without those in the padding.
    T* results;
  };

  // Fetches what the same block of the next band is the first to touch.
  HWY_INLINE void look_ahead(const Row& row, int64_t in_source, int64_t in_results,
                             int64_t channels) const {
    constexpr int64_t kLine = 64 / sizeof(T);
    const Images<T>& source = images_.source;
    const int64_t rows = std::min({images_.window[1].stride, images_.window[1].kernel, int64_t{2}});
    const int64_t columns = kBlock * std::min<int64_t>(images_.window[2].stride, 2);
    if (row.runs.empty()) return;
    const T* from =
        source.data + row.runs.back().row + kBand * rows * source.strides[2] + in_source;
    const T* to = row.results + kBand * images_.results.strides[2] + in_results;
    for (int64_t c = 0; c < channels; c += kLine) {
      for (int64_t y = 0; y < rows; ++y) {
        for (int64_t x = 0; x < columns; ++x)
          __builtin_prefetch(from - y * source.strides[2] + x * source.strides[3] + c, 0, 2);
      }
      for (int64_t x = 0; x < kBlock; ++x)
        __builtin_prefetch(to + x * images_.results.strides[3] + c, 0, 2);
    }
  }

  void list_runs(int64_t index, Row& row) const {
    const auto& [depths, rows, columns] = images_.window;
    const int64_t y = take_coordinate(index, rows.output);
    const int64_t z = take_coordinate(index, depths.output);
    row.results = images_.results.data + cpu::dot({index, z, y, 0}, images_.results.strides);
    row.runs.clear();
    for (int64_t d = 0; d < depths.kernel; ++d) {
      const int64_t depth = z * depths.stride + d * depths.dilation - depths.before;
      for (int64_t h = 0; h < rows.kernel && depth >= 0 && depth < depths.input; ++h) {
        const int64_t line = y * rows.stride + h * rows.dilation - rows.before;
        for (int64_t w = 0; w < columns.kernel && line >= 0 && line < rows.input;
             w += kernels.taps) {
          row.runs.push_back({cpu::dot({index, depth, line, 0}, images_.source.strides),
                              w * columns.dilation - columns.before,
                              (d * rows.kernel + h) * columns.kernel + w});
        }
      }
    }
  }

  const ImagePair<T>& images_;
  bool is_large_;  // Too large to stay in the caches.
  std::array<Row, kBand> rows_;
};

template <class T>
void correlate(const Correlation<T>& problem) {
  const int64_t channels = problem.source.channels;
  const int64_t pitch = Walk<T>(problem).tap_pitch;
  const Ref<Storage> packed = problem.packed_filters(
      FilterLayout::kDepthwise, checked_multiply(problem.taps(), pitch), [&](T* to) {
        const Filters<T>& filters = problem.filters;
        for (const int64_t tap : grid_offsets(problem.term_sizes(), filters.term_strides)) {
          for (int64_t c = 0; c < pitch; ++c) {
            *to++ = c < channels ? filters.data[tap + c * filters.group_stride] : 0;
          }
        }
      });
  const auto* filters = static_cast<const T*>(packed->handle);
  const Finish<T> finish = finish_for(problem.epilogue);
  std::array<int64_t, kBlock> pixels;
  for (int i = 0; i < kBlock; ++i) pixels[i] = i * problem.results.strides[3];
  const int64_t width = problem.window[2].output;
  const int64_t rows = problem.pixels() / width;
  const int64_t threads = available_threads();
  const int64_t bands = std::min(rows, threads * ceil_div(rows, threads * kBand));
  parallel_items(bands, rows / bands * width * pitch * (problem.taps() / 8 + 1), [&](Items& items) {
    Walk<T> walk(problem);
    alignas(64) T sums[kBlock * kStrip<T>];
    const auto run = [&](const Block<T>& block, int care, int64_t channel, T* results) {
      walk.kernels.correlate[care](block, filters + channel, sums);
      finish(problem.epilogue, {sums, kStrip<T>, results, Offsets(pixels.data(), block.count),
                                block.channels, channel});
    };
    while (const std::optional<int64_t> band = items.next()) {
      walk.over_rows(rows * *band / bands, rows * (*band + 1) / bands, run);
    }
  });
}

template <class T>
void sum_gradient(const ImagePair<T>& images, T* gradient) {
  constexpr int64_t kPixelsPerShard = 1 << 13;
  const int64_t channels = images.source.channels;
  const auto add = [&](int64_t begin, int64_t end, int64_t /*first*/, int64_t /*last*/, T* shard) {
    Walk<T> walk(images);
    const Scratch<T> sums(images.taps() * walk.tap_pitch);
    std::fill_n(sums.data(), images.taps() * walk.tap_pitch, T{0});
    walk.over_rows(begin, end, [&](const Block<T>& block, int care, int64_t channel, T* results) {
      walk.kernels.add_gradient[care](block, results, images.results.strides[3], &sums[channel]);
    });
    for (int64_t tap = 0; tap < images.taps(); ++tap) {
      std::copy_n(&sums[tap * walk.tap_pitch], channels, shard + tap * channels);
    }
  };
  const int64_t rows = images.pixels() / images.window[2].output;
  Shards<T>(images, rows, kPixelsPerShard).sum(1, add, gradient);
}

void correlate_floats(const Correlation<float>& problem) { correlate(problem); }
void correlate_doubles(const Correlation<double>& problem) { correlate(problem); }
void sum_floats(const ImagePair<float>& images, float* gradient) { sum_gradient(images, gradient); }
void sum_doubles(const ImagePair<double>& images, double* gradient) {
  sum_gradient(images, gradient);
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(correlate_floats);
HWY_EXPORT(correlate_doubles);
HWY_EXPORT(sum_floats);
HWY_EXPORT(sum_doubles);

template <>
void correlate_depthwise(const Correlation<float>& problem) {
  HWY_DYNAMIC_DISPATCH(correlate_floats)(problem);
}
template <>
void correlate_depthwise(const Correlation<double>& problem) {
  HWY_DYNAMIC_DISPATCH(correlate_doubles)(problem);
}
template <>
void sum_depthwise_weight_gradient(const ImagePair<float>& images, float* gradient) {
  HWY_DYNAMIC_DISPATCH(sum_floats)(images, gradient);
}
template <>
void sum_depthwise_weight_gradient(const ImagePair<double>& images, double* gradient) {
  HWY_DYNAMIC_DISPATCH(sum_doubles)(images, gradient);
}

}  // namespace oarlock::cpu
#endif
