// What the passes of Winograd's algorithm share. Each transforms a block of tiles, multiplies at
// each of the 36 points, and transforms back, all in the cache.
//
// The error is about 1e-5 of the *typical* result: the root of the sum of the terms' squares. So a
// result is accepted only if its largest element exceeds that, which fails where terms cancel. That
// test also refuses a NaN or infinity, which has spread over its tile.
#if defined(OARLOCK_WINOGRAD_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_WINOGRAD_TILES_INL_H
#undef OARLOCK_WINOGRAD_TILES_INL_H
#else
#define OARLOCK_WINOGRAD_TILES_INL_H
#endif

#include <cmath>

#include "backends/cpu/conv/correlation.h"
#include "backends/cpu/conv/winograd/transforms-inl.h"
#include "core/flags.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE::winograd {

inline constexpr int64_t kWidth = kLanes<float>;
inline constexpr int64_t kLine = 64 / sizeof(float);
inline constexpr int64_t kAbsent = INT64_MIN;

inline int64_t padded(int64_t channels) { return ceil_div(channels, kWidth) * kWidth; }
// An odd number of cache lines, so that neighbours do not compete for a few cache sets.
inline int64_t spread(int64_t count) { return (ceil_div(count, kLine) | 1) * kLine; }
inline std::vector<int64_t> multiples(int64_t count, int64_t step) {
  return grid_offsets({1, 1, 1, count}, {0, 0, 0, step});
}

// Magnitudes as integers, among which a NaN is the largest.
using Magnitudes = Vec<int32_t>;
HWY_INLINE Magnitudes largest(Magnitudes so_far, V x) {
  return hn::Max(so_far, hn::BitCast(Tag<int32_t>(), hn::Abs(x)));
}
HWY_INLINE int32_t largest_lane(Magnitudes lanes) {
  return hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), lanes));
}
inline int32_t largest_of(const float* values, int64_t count) {
  Magnitudes most = splat(int32_t{0});
  for (int64_t i = 0; i < count; i += kWidth) {
    most =
        largest(most, i + kWidth <= count ? load(values + i) : load_first(values + i, count - i));
  }
  return largest_lane(most);
}

// A sum that a bias cancels had an error of its own size, which `cancelled` gives.
inline bool is_accurate(int32_t largest_bits, double typical_square, double cancelled = 0) {
  constexpr double kMargin = 1.5;
  constexpr double kUnderflow = 1e-35;  // Below it, the squares may have vanished.
  const double most = std::bit_cast<float>(largest_bits);
  return std::isfinite(most) && kMargin * std::max(std::sqrt(typical_square), cancelled) <= most &&
         (typical_square > kUnderflow || most == 0);
}

// With a dilation of d, an image is d * d images whose pixels lie among each other's.
class Tiles {
 public:
  explicit Tiles(const ImagePair<float>& images) : images_(images) {
    for (int i = 0; i < 2; ++i) {
      const WindowAxis& axis = images.window[i + 1];
      each_[i] = ceil_div(ceil_div(axis.output, axis.dilation), kSide);
      counts_[i] = each_[i] * std::min(axis.dilation, axis.output);
    }
  }

  int64_t count() const { return images_.results.sizes[0] * counts_[0] * counts_[1]; }

  // The offsets of a tile's pixels in the source (6) or the results (4).
  template <int kSize>
  std::array<int64_t, size_t{kSize} * kSize> pixels(int64_t tile) const {
    const Images<float>& image = kSize == kSpan ? images_.source : images_.results;
    int64_t along[2][kSize];
    for (int i = 1; i >= 0; --i) {
      const WindowAxis& axis = images_.window[i + 1];
      const int64_t index = take_coordinate(tile, counts_[i]);
      int64_t at = index / each_[i] + index % each_[i] * kSide * axis.dilation;
      if (kSize == kSpan) at -= axis.before;
      for (int k = 0; k < kSize; ++k, at += axis.dilation) {
        along[i][k] = at >= 0 && at < image.sizes[i + 2] ? at * image.strides[i + 2] : kAbsent;
      }
    }
    std::array<int64_t, size_t{kSize} * kSize> offsets;
    for (int y = 0; y < kSize; ++y) {
      for (int x = 0; x < kSize; ++x) {
        const bool is_inside = along[0][y] != kAbsent && along[1][x] != kAbsent;
        offsets[y * kSize + x] =
            is_inside ? tile * image.strides[0] + along[0][y] + along[1][x] : kAbsent;
      }
    }
    return offsets;
  }

  // Adds the rows of some tiles. In the source, each leaves its last two columns to the next.
  template <int kSize>
  void look_ahead(const float* tensor, int64_t first, int64_t count, Lookahead& ahead) const {
    const Images<float>& image = kSize == kSpan ? images_.source : images_.results;
    if (images_.window[2].dilation > 1 || image.strides[3] != image.channels) return;
    for (int64_t tile = first; tile < std::min(first + count, this->count()); ++tile) {
      const auto offsets = pixels<kSize>(tile);
      for (int i = (kSize - kSide) / 2; i < kSize * kSize; i += kSize) {
        if (offsets[i] != kAbsent) ahead.add(tensor, offsets[i], kSide * image.channels);
      }
    }
  }

 private:
  const ImagePair<float>& images_;
  std::array<int64_t, 2> each_;
  std::array<int64_t, 2> counts_;
};

// Transforms tiles of one image, and sums each channel's squares over them.
template <class Transform, int kSize>
class TileReader {
 public:
  TileReader(const Tiles& tiles, const Images<float>& image)
      : tiles_(tiles), image_(image), zeros_(padded(image.channels)), squares_(zeros_) {}

  // Point p of channel `first + c` goes to to[p * point_pitch + c]. With kMeasures, it returns the
  // largest of those channels' sums of squares over the whole tile.
  template <bool kMeasures = false>
  float read(int64_t tile, int64_t first, int64_t count, float* to, int64_t point_pitch) {
    const auto offsets = tiles_.pixels<kSize>(tile);
    std::array<const float*, size_t{kSize} * kSize> from;
    for (size_t i = 0; i < from.size(); ++i) {
      from[i] = (offsets[i] == kAbsent ? zeros_.data() : image_.data + offsets[i]) + first;
    }
    V most = splat(0.0F);
    const auto read_vector = [&](int64_t c, const auto& load_channels) HWY_ATTR {
      V sums[2] = {splat(0.0F), splat(0.0F)};
      V rim = splat(0.0F);
      transform<Transform, kSize, kSpan>(
          [&](int i) HWY_ATTR {
            const V x = load_channels(from[i] + c);
            // The inner 4x4 pixels of all tiles cover the image once.
            constexpr int kRim = (kSize - kSide) / 2;
            if (std::min(i / kSize, i % kSize) >= kRim &&
                std::max(i / kSize, i % kSize) < kRim + kSide) {
              sums[i % 2] = hn::MulAdd(x, x, sums[i % 2]);
            } else if (kMeasures) {
              rim = hn::MulAdd(x, x, rim);
            }
            return x;
          },
          [to = to + c, point_pitch](int point, V x)
              HWY_ATTR { store<float>(x, to + point * point_pitch); });
      float* squares = &squares_[first + c];
      store<float>(load(squares) + (sums[0] + sums[1]), squares);
      if (kMeasures) most = hn::Max(most, sums[0] + sums[1] + rim);
    };
    int64_t c = 0;
    for (; c + kWidth <= count; c += kWidth) {
      read_vector(c, [](const float* at) HWY_ATTR { return load(at); });
    }
    if (c < count)
      read_vector(c, [&](const float* at) HWY_ATTR { return load_first(at, count - c); });
    return kMeasures ? hn::GetLane(hn::MaxOfLanes(Tag<float>(), most)) : 0;
  }

  // Moves the sums so far to `totals`.
  void add_squares_to(double* totals) {
    for (int64_t c = 0; c < image_.channels; ++c) totals[c] += std::exchange(squares_[c], 0.0F);
  }

 private:
  const Tiles& tiles_;
  const Images<float>& image_;
  std::vector<float> zeros_;
  std::vector<float> squares_;
};

using SourceReader = TileReader<InputTransform, kSpan>;

// In cycles for one vector of results of one input channel, roughly.
inline bool is_faster(const ImagePair<float>& images, int64_t tiles) {
  constexpr double kLeastProducts = 1 << 20;
  const auto inputs = static_cast<double>(images.groups.inputs);
  const auto outputs = static_cast<double>(images.groups.outputs);
  const auto pixels = static_cast<double>(images.pixels());
  if (inputs < 8 || pixels * inputs * outputs * 9 < kLeastProducts) return false;
  const double per_weight = inputs * outputs > 1 << 15 ? 12 : 6;
  const double transforms = 200 / std::max<double>(outputs, kWidth) + 200 / inputs;
  return static_cast<double>(tiles) * (kPoints / 2.0 + transforms) + kPoints * per_weight <
         pixels * 9 / 2 + 9 * per_weight;
}

inline bool suits(const ImagePair<float>& images) {
  return flags::conv_winograd != 0 && !images.has_pairs && images.groups.count == 1 &&
         images.window[0] == WindowAxis{} && is_3x3_of_stride_1(images.window) &&
         images.source.channel_stride == 1 && images.results.channel_stride == 1 &&
         is_faster(images, Tiles(images).count());
}

}  // namespace oarlock::cpu::HWY_NAMESPACE::winograd
HWY_AFTER_NAMESPACE();

#endif
