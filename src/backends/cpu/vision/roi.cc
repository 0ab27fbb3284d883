// Pooling regions of interest, with the channels innermost in memory. A bin's mean weighs each
// pixel by the product of a weight for its row and one for its column.
#include <cmath>
#include <limits>

#include "backends/cpu/vision/images.h"
#include "op/attrs/sampling.h"

namespace oarlock::cpu {
namespace {

// The weights of each bin of one box, along one axis.
template <class T>
class AxisWeights {
 public:
  struct Tap {
    int64_t pixel;
    T weight;
  };

  AxisWeights(const RoiAttrs& attrs, int axis)
      : attrs_(attrs), axis_(axis), size_(attrs.sizes[axis]), bins_(attrs.bins[axis]) {}

  void place(const T* box) {
    taps_.clear();
    starts_.assign(1, 0);
    for (int64_t bin = 0; bin < bins_; ++bin) {
      if (attrs_.position_sensitive != 0) {
        add_whole_pixels(box[1 - axis_], box[3 - axis_], static_cast<T>(bin));
      } else {
        add_samples(box[1 - axis_], box[3 - axis_], static_cast<T>(bin));
      }
      starts_.push_back(taps_.size());
    }
  }

  std::span<const Tap> operator[](int64_t bin) const {
    return std::span(taps_).subspan(starts_[bin], starts_[bin + 1] - starts_[bin]);
  }

 private:
  void add_whole_pixels(T low, T high, T bin) {
    const auto scale = static_cast<T>(attrs_.scale);
    const T start = std::round(low) * scale;
    const T length = std::max<T>((std::round(high) + 1) * scale - start, 0.1) / bins_;
    const int64_t first = clamped(std::floor(bin * length + start), size_);
    const int64_t last = clamped(std::ceil((bin + 1) * length + start), size_);
    for (int64_t pixel = first; pixel < last; ++pixel) {
      taps_.push_back({pixel, 1 / static_cast<T>(last - first)});
    }
  }

  void add_samples(T low, T high, T bin) {
    const auto scale = static_cast<T>(attrs_.scale);
    const T shift = attrs_.aligned != 0 ? 0.5 : 0;
    const T start = low * scale - shift;
    const T extent = high * scale - shift - start;
    const T length = (attrs_.aligned != 0 ? extent : std::max<T>(extent, 1)) / bins_;
    const T origin = start + bin * length;
    const bool adapts = attrs_.sampling_ratio <= 0;
    const T count = adapts ? std::ceil(length) : static_cast<T>(attrs_.sampling_ratio);
    if (!(count > 0) || !std::isfinite(origin + length) || size_ == 0) return;
    // Adapted samples are over half a pixel apart, so few of a huge box's can be in the image.
    const T skipped =
        adapts && count > 1 ? std::max<T>(std::floor((-1 - origin) / (length / count)) - 1, 0) : 0;
    const int64_t most = clamped(count - skipped, adapts ? 2 * size_ + 8 : attrs_.sampling_ratio);
    for (int64_t i = 0; i < most; ++i) {
      const T at = origin + (skipped + static_cast<T>(i) + T{0.5}) * length / count;
      if (!(at >= -1 && at <= static_cast<T>(size_))) continue;
      const int64_t pixel = clamped(at, size_ - 1);
      const T fraction = at > 0 && pixel + 1 < size_ ? at - static_cast<T>(pixel) : 0;
      add(pixel, (1 - fraction) / count);
      if (fraction > 0) add(pixel + 1, fraction / count);
    }
  }

  // Neighbouring samples share pixels.
  void add(int64_t pixel, T weight) {
    for (size_t i = taps_.size(); i > starts_.back() && i + 2 > taps_.size(); --i) {
      if (taps_[i - 1].pixel == pixel) {
        taps_[i - 1].weight += weight;
        return;
      }
    }
    taps_.push_back({pixel, weight});
  }

  const RoiAttrs& attrs_;
  int axis_;
  int64_t size_;
  int64_t bins_;
  std::vector<Tap> taps_;
  std::vector<size_t> starts_;
};

// The boxes of a call, whose pooled results have `channels` channels.
template <class T>
struct Regions {
  Regions(const OpCall& call, int64_t channels)
      : attrs(call.attrs.as<RoiAttrs>()),
        boxes(call.input<T>(1)),
        count(call.in(1).shape(0)),
        starts(image_starts(call.in(2), count)),
        channels(channels),
        bins(attrs.bins[0] * attrs.bins[1]),
        step(attrs.channels_per_result()) {}

  int64_t image_of(int64_t box) const {
    return std::ranges::upper_bound(starts, box) - starts.begin() - 1;
  }
  int64_t pixel_at(int64_t image, int64_t row, int64_t column) const {
    return (image * attrs.sizes[0] + row) * attrs.sizes[1] + column;
  }

  // Calls visit(element of the bins, element of the images, weight) for the first channel of each
  // term of the boxes [first, last). The images' channels are `step` apart.
  template <class Visit>
  void for_each_term(int64_t first, int64_t last, const Visit& visit) const {
    AxisWeights<T> rows(attrs, 0);
    AxisWeights<T> columns(attrs, 1);
    for (int64_t box = first; box < last; ++box) {
      const int64_t image = image_of(box);
      rows.place(boxes + 4 * box);
      columns.place(boxes + 4 * box);
      for (int64_t bin = 0; bin < bins; ++bin) {
        const auto across = columns[bin % attrs.bins[1]];
        for (const auto& row : rows[bin / attrs.bins[1]]) {
          for (const auto& column : across) {
            const int64_t pixel = pixel_at(image, row.pixel, column.pixel);
            visit((box * bins + bin) * channels, pixel * channels * step + (step > 1 ? bin : 0),
                  row.weight * column.weight);
          }
        }
      }
    }
  }

  static constexpr int64_t kTypicalTaps = 8;

  const RoiAttrs& attrs;
  const T* boxes;
  int64_t count;
  std::vector<int64_t> starts;
  int64_t channels;
  int64_t bins;
  int64_t step;
};

template <class T>
void roi_mean(const OpCall& call) {
  const Regions<T> regions(call, call.out().shape(1));
  if (call.out().numel() == 0) return;
  const Tensor dense = with_channels_innermost(call.in(0));
  const T* x = host_data<T>(dense);
  T* y = call.output<T>();
  const int64_t per_box = regions.bins * regions.channels;
  parallel_for(regions.count, Regions<T>::kTypicalTaps * per_box, [&](int64_t begin, int64_t end) {
    std::fill(y + begin * per_box, y + end * per_box, 0);
    regions.for_each_term(begin, end, [&](int64_t bin, int64_t pixel, T weight) {
      add_scaled(y + bin, x + pixel, weight, regions.channels, 1, regions.step);
    });
  });
}

template <class T>
void roi_spread(const OpCall& call) {
  const Regions<T> regions(call, call.in(0).shape(1));
  if (call.out().numel() == 0) return;
  copy_strided(call.out(), make_scalar(0, call.dtype));
  const Tensor dense = with_channels_innermost(call.in(0));
  const T* y = host_data<T>(dense);
  T* x = call.output<T>();
  const int64_t images = call.out().shape(0);
  const int64_t work = Regions<T>::kTypicalTaps * regions.bins * regions.count / images;
  for_each_channel_block(
      images, regions.channels, work, [&](int64_t n, int64_t first, int64_t last) {
        regions.for_each_term(regions.starts[n], regions.starts[n + 1],
                              [&](int64_t bin, int64_t pixel, T weight) {
                                add_scaled(x + pixel + first * regions.step, y + bin + first,
                                           weight, last - first, regions.step);
                              });
      });
}

// The pixels [first, last) of a bin of roi_max.
template <class T>
std::pair<int64_t, int64_t> whole_bin(const RoiAttrs& attrs, const T* box, int axis, int64_t bin) {
  const auto scale = static_cast<T>(attrs.scale);
  const T start = std::round(box[1 - axis] * scale);
  const T length = std::max<T>(std::round(box[3 - axis] * scale) - start + 1, 1) / attrs.bins[axis];
  return {clamped(std::floor(static_cast<T>(bin) * length) + start, attrs.sizes[axis]),
          clamped(std::ceil(static_cast<T>(bin + 1) * length) + start, attrs.sizes[axis])};
}

// NaN beats everything. The winner is chosen on the bits, so that the loop has no branch.
template <class T>
void compete(T* __restrict best, int32_t* __restrict winners, const T* x, int32_t pixel,
             int64_t channels) {
  for (int64_t c = 0; c < channels; ++c) {
    const T larger = x[c] > best[c] ? x[c] : best[c];
    const T next = std::isnan(x[c]) ? x[c] : larger;
    const int32_t wins = -(static_cast<int32_t>(x[c] > best[c]) | std::isnan(x[c]));
    winners[c] = (pixel & wins) | (winners[c] & ~wins);
    best[c] = next;
  }
}

template <class T>
void roi_max(const OpCall& call) {
  const Regions<T> regions(call, call.out().shape(1));
  if (call.out().numel() == 0) return;
  const Tensor dense = with_channels_innermost(call.in(0));
  const RoiAttrs& attrs = regions.attrs;
  const int64_t channels = regions.channels;
  const int64_t plane = attrs.sizes[0] * attrs.sizes[1];
  const auto pool = [&](int64_t box, int64_t bin, T* best, int64_t* where, int32_t* winners) {
    const auto [top, bottom] = whole_bin(attrs, regions.boxes + 4 * box, 0, bin / attrs.bins[1]);
    const auto [left, right] = whole_bin(attrs, regions.boxes + 4 * box, 1, bin % attrs.bins[1]);
    if (top >= bottom || left >= right) {
      std::fill_n(best, channels, 0);
      std::fill_n(where, channels, dense.numel());
      return;
    }
    const int64_t first = regions.image_of(box) * channels * plane;
    const T* image = host_data<T>(dense) + first;
    std::fill_n(best, channels, -std::numeric_limits<T>::infinity());
    std::fill_n(winners, channels, static_cast<int32_t>(top * attrs.sizes[1] + left));
    for (int64_t row = top; row < bottom; ++row) {
      for (int64_t column = left; column < right; ++column) {
        const int64_t pixel = row * attrs.sizes[1] + column;
        compete(best, winners, image + pixel * channels, static_cast<int32_t>(pixel), channels);
      }
    }
    for (int64_t c = 0; c < channels; ++c) where[c] = first + c * plane + winners[c];
  };
  parallel_for(regions.count * regions.bins, 2 * Regions<T>::kTypicalTaps * channels,
               [&](int64_t begin, int64_t end) {
                 std::vector<int32_t> winners(channels);
                 for (int64_t i = begin; i < end; ++i) {
                   pool(i / regions.bins, i % regions.bins, call.output<T>() + i * channels,
                        call.output<int64_t>(1) + i * channels, winners.data());
                 }
               });
}

Kernel roi_kernel(const char* op, void (*run)(const OpCall&)) {
  return {.op = op,
          .dtypes = kFloats,
          .run = run,
          .strided = input(0),
          .widens_halves = true,
          .check_values = [](const OpCall& call) { image_starts(call.in(2), call.in(1).shape(0)); },
          .checked = input(2)};
}

const RegisterKernels kKernels{
    roi_kernel("roi_mean", OARLOCK_RUN_ON_FLOATS(roi_mean)),
    roi_kernel("roi_spread", OARLOCK_RUN_ON_FLOATS(roi_spread)),
    roi_kernel("roi_max", OARLOCK_RUN_ON_FLOATS(roi_max)),
};

}  // namespace
}  // namespace oarlock::cpu
