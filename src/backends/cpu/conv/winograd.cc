// 3x3 convolutions of stride 1 by Winograd's algorithm (winograd-inl.h). A block of tiles is
// transformed, multiplied at each of the 36 points, and transformed back, all in the cache.
//
// Its error is about 1e-5 of the *typical* result: the root of the sum of the terms' squares. So a
// result is accepted only if its largest element exceeds that, which fails where terms cancel. That
// test also refuses a NaN or infinity, which has spread over its tile.
#include <cmath>
#include <numeric>

#include "backends/cpu/conv/shards.h"
#include "core/flags.h"
#include "core/locks.h"
#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/conv/winograd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE::winograd {
namespace {

constexpr int64_t kWidth = kLanes<float>;
constexpr int64_t kLine = 64 / sizeof(float);
constexpr int64_t kAbsent = INT64_MIN;

int64_t padded(int64_t channels) { return ceil_div(channels, kWidth) * kWidth; }
// An odd number of cache lines, so that neighbours do not compete for a few cache sets.
int64_t spread(int64_t count) { return (ceil_div(count, kLine) | 1) * kLine; }
std::vector<int64_t> multiples(int64_t count, int64_t step) {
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
int32_t largest_of(const float* values, int64_t count) {
  Magnitudes most = splat(int32_t{0});
  for (int64_t i = 0; i < count; i += kWidth) {
    most =
        largest(most, i + kWidth <= count ? load(values + i) : load_first(values + i, count - i));
  }
  return largest_lane(most);
}

bool is_accurate(int32_t largest_bits, double typical_square) {
  constexpr double kMargin = 1.5;
  constexpr double kUnderflow = 1e-35;  // Below it, the squares may have vanished.
  const double most = std::bit_cast<float>(largest_bits);
  return std::isfinite(most) && kMargin * std::sqrt(typical_square) <= most &&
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

// The transformed filters: for each panel, a matrix for each point. One more has each filter's sum
// of squares.
class FilterPanels {
 public:
  explicit FilterPanels(const Correlation<float>& problem)
      : width(panel_sizes(sizeof(float)).width),
        count(ceil_div(problem.groups.outputs, width)),
        problem_(problem),
        memory_(problem.packed_filters(FilterLayout::kWinograd, start_of(count - 1, kPoints + 1),
                                       [&](float* to) { transform_all(to); })) {}

  int64_t columns(int64_t panel) const {
    return std::min(width, problem_.groups.outputs - panel * width);
  }
  const float* matrix(int64_t panel, int point) const {
    return static_cast<const float*>(memory_->handle) + start_of(panel, point);
  }

  const int64_t width;
  const int64_t count;

 private:
  int64_t start_of(int64_t panel, int point) const {
    const int64_t inputs = problem_.groups.inputs;
    return panel * (kPoints + 1) * spread(inputs * width) +
           point * spread(inputs * padded(columns(panel)));
  }

  void transform_all(float* to) const {
    constexpr int64_t kChannels = 16;
    const Filters<float>& filters = problem_.filters;
    const std::vector<int64_t> terms = grid_offsets(problem_.term_sizes(), filters.term_strides);
    const int64_t inputs = problem_.groups.inputs;
    const int64_t strips = ceil_div(inputs, kChannels);
    parallel_for(count * strips, kChannels * kPoints * width, [&](int64_t begin, int64_t end) {
      const Scratch<float> taps(kChannels * 9 * width);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t panel = i / strips;
        const int64_t first = i % strips * kChannels;
        const int64_t channels = std::min(kChannels, inputs - first);
        const int64_t pitch = padded(columns(panel));
        pack<float>({filters.data + panel * width * filters.output_stride,
                     Offsets(terms).subspan(9 * first, 9 * channels), columns(panel),
                     filters.output_stride},
                    taps.data());
        transform_strip(taps.data(), channels, pitch, to + start_of(panel, 0) + first * pitch,
                        spread(inputs * pitch));
      }
    });
  }

  static void transform_strip(const float* taps, int64_t channels, int64_t pitch, float* to,
                              int64_t point_pitch) {
    for (int64_t c = 0; c < channels; ++c, taps += 9 * pitch, to += pitch) {
      for (int64_t j = 0; j < pitch; j += kWidth) {
        V squares = splat(0.0F);
        transform<FilterTransform, 3, kSpan>(
            [&](int tap) HWY_ATTR {
              const V x = load(taps + tap * pitch + j);
              squares = hn::MulAdd(x, x, squares);
              return x;
            },
            [&](int point, V x) HWY_ATTR { store<float>(x, to + point * point_pitch + j); });
        store<float>(squares, to + kPoints * point_pitch + j);
      }
    }
  }

  const Correlation<float>& problem_;
  Ref<Storage> memory_;
};

// In cycles for one vector of results of one input channel, roughly.
bool is_faster(const ImagePair<float>& images, int64_t tiles) {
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

bool suits(const ImagePair<float>& images) {
  const auto is_plain = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1; };
  return flags::conv_winograd != 0 && !images.has_pairs && images.groups.count == 1 &&
         images.window[0] == WindowAxis{} && is_plain(images.window[1]) &&
         is_plain(images.window[2]) && images.source.channel_stride == 1 &&
         images.results.channel_stride == 1 && is_faster(images, Tiles(images).count());
}

// One thread's work on blocks of tiles.
class Correlator {
 public:
  Correlator(const Correlation<float>& problem, const FilterPanels& filters, int64_t most_tiles)
      : problem_(problem),
        filters_(filters),
        tiles_(problem),
        reader_(tiles_, problem.source),
        finish_(finish_for(problem.epilogue)),
        rows_(multiples(most_tiles, spread(problem.groups.inputs))),
        terms_(multiples(problem.groups.inputs, 1)),
        input_pitch_(spread(most_tiles * spread(problem.groups.inputs))),
        product_pitch_(spread(most_tiles * padded(filters.columns(0)))),
        memory_(kPoints * (input_pitch_ + product_pitch_) + kSide * kSide * filters.width +
                filters.width) {}

  void run(int64_t first_tile, int64_t count, int64_t first_panel, int64_t last_panel,
           double* squares) {
    float* inputs = memory_.data();
    float* products = inputs + kPoints * input_pitch_;
    for (int64_t i = 0; i < count; ++i) {
      reader_.read(first_tile + i, 0, problem_.groups.inputs, inputs + rows_[i], input_pitch_);
    }
    if (first_panel == 0) reader_.add_squares_to(squares);
    ahead.clear();
    if (last_panel - first_panel == filters_.count && problem_.epilogue.narrowed == nullptr) {
      tiles_.look_ahead<kSide>(problem_.results.data, first_tile, count, ahead);
    }
    tiles_.look_ahead<kSpan>(problem_.source.data, first_tile + count, count, ahead);
    ahead.spread_over(
        kPoints * (last_panel - first_panel) *
        panel_sizes(sizeof(float)).steps(count, std::ssize(terms_), filters_.columns(0)));
    for (int64_t panel = first_panel; panel < last_panel; ++panel) {
      const int64_t columns = filters_.columns(panel);
      for (int point = 0; point < kPoints; ++point) {
        multiply_panel({inputs + point * input_pitch_, Offsets(rows_).first(count), terms_,
                        filters_.matrix(panel, point), columns, ahead},
                       products + point * product_pitch_);
      }
      for (int64_t i = 0; i < count; ++i) {
        write(first_tile + i, products + i * padded(columns), panel * filters_.width, columns);
      }
    }
  }

  int32_t largest_result = 0;
  Lookahead ahead;

 private:
  void write(int64_t tile, const float* products, int64_t first, int64_t columns) {
    constexpr int kPixels = kSide * kSide;
    const int64_t pitch = filters_.width;
    float* sums = &memory_[kPoints * (input_pitch_ + product_pitch_)];
    // The pixels that exist are listed without gaps. The others go to a spare row.
    std::array<int64_t, kPixels> pixels = tiles_.pixels<kSide>(tile);
    std::array<float*, kPixels> rows;
    int64_t count = 0;
    for (int i = 0; i < kPixels; ++i) {
      rows[i] = sums + (pixels[i] == kAbsent ? kPixels : count) * pitch;
      if (pixels[i] != kAbsent) pixels[count++] = pixels[i];
    }
    const float* bias = problem_.epilogue.bias;
    const int64_t point_pitch = product_pitch_;
    Magnitudes most = splat(largest_result);
    for (int64_t j = 0; j < columns; j += kWidth) {
      transform<ResultTransform, kSpan, kSide>(
          [&](int point) HWY_ATTR { return load(products + point * point_pitch + j); },
          [&](int pixel, V y) HWY_ATTR { store<float>(y, rows[pixel] + j); });
      const V shift = bias != nullptr ? load_first(bias + first + j, std::min(kWidth, columns - j))
                                      : splat(0.0F);
      for (int64_t i = 0; i < count; ++i) most = largest(most, load(sums + i * pitch + j) + shift);
    }
    largest_result = largest_lane(most);
    finish_(problem_.epilogue, {sums, pitch, problem_.results.data + first,
                                Offsets(pixels.data(), count), columns, first});
  }

  const Correlation<float>& problem_;
  const FilterPanels& filters_;
  Tiles tiles_;
  SourceReader reader_;
  Finish<float> finish_;
  std::vector<int64_t> rows_;
  std::vector<int64_t> terms_;
  int64_t input_pitch_;
  int64_t product_pitch_;
  Scratch<float> memory_;
};

// The largest over the result channels. `squares` has each input channel's mean square.
double typical_square(const FilterPanels& filters, std::span<const double> squares) {
  Magnitudes most = splat(int32_t{0});
  for (int64_t panel = 0; panel < filters.count; ++panel) {
    const int64_t pitch = padded(filters.columns(panel));
    for (int64_t j = 0; j < pitch; j += kWidth) {
      const float* norms = filters.matrix(panel, kPoints) + j;
      V sum = splat(0.0F);
      for (const double square : squares) {
        sum = plus(sum, load(norms), square);
        norms += pitch;
      }
      most = largest(most, sum);
    }
  }
  return std::bit_cast<float>(largest_lane(most));
}

bool correlate(const Correlation<float>& problem) {
  if (!suits(problem)) return false;
  const int64_t inputs = problem.groups.inputs;
  const int64_t weights = kPoints * inputs * padded(problem.groups.outputs);
  const int64_t tiles = Tiles(problem).count();
  const FilterPanels filters(problem);
  const int64_t parts =
      column_parts(filters.count, tiles, 4.0 * static_cast<double>(kPoints * tiles * inputs),
                   static_cast<double>(weights));
  const int64_t shares = planned_threads() / std::gcd<int64_t>(parts, planned_threads());
  const bool is_cached = weights <= 2 * kCachedWeights;
  // Filters that outgrow the second-level cache must serve more tiles for each time they are read.
  const int64_t room = is_cached ? 24 : 48;
  const int64_t blocks = std::min(tiles, shares * ceil_div(tiles, shares * room));
  std::vector<double> squares(inputs);
  int32_t largest_result = 0;
  parallel_for(parts * blocks, weights / 16 * ceil_div(tiles, blocks) / parts,
               [&](int64_t begin, int64_t end) {
                 Correlator correlator(problem, filters, ceil_div(tiles, blocks));
                 std::vector<double> own(inputs);
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t part = i / blocks;
                   const int64_t first = tiles * (i % blocks) / blocks;
                   correlator.ahead.fetches_panels = i == begin || !is_cached;
                   correlator.run(first, tiles * (i % blocks + 1) / blocks - first,
                                  filters.count * part / parts, filters.count * (part + 1) / parts,
                                  own.data());
                 }
                 const std::lock_guard lock(mutex_of(&squares));
                 largest_result = std::max(largest_result, correlator.largest_result);
                 for (int64_t c = 0; c < inputs; ++c)
                   squares[c] += own[c] / static_cast<double>(problem.pixels());
               });
  // A sum that the bias cancels had an error of its own size.
  const float* bias = problem.epilogue.bias;
  const double cancelled =
      bias != nullptr ? std::bit_cast<float>(largest_of(bias, problem.groups.outputs)) / 4.5 : 0;
  const double typical = typical_square(filters, squares);
  return is_accurate(largest_result, typical) &&
         is_accurate(largest_result, std::max(typical, cancelled * cancelled));
}

// One thread's work on the weight's gradient. At each point, the sum is over a block of tiles.
class GradientAdder {
 public:
  static constexpr int64_t kMostTiles = 64;

  explicit GradientAdder(const ImagePair<float>& images)
      : images_(images),
        width_(std::min(panel_sizes(sizeof(float)).width, padded(images.groups.outputs))),
        tiles_(images),
        source_(tiles_, images.source),
        gradient_(tiles_, images.results),
        terms_(multiples(kMostTiles, spread(images.groups.inputs))),
        rows_(multiples(kChannels, 1)),
        input_pitch_(spread(kMostTiles * spread(images.groups.inputs))),
        gradient_pitch_(spread(kMostTiles * width_)),
        product_pitch_(spread(kChannels * width_)),
        memory_(kPoints * (input_pitch_ + gradient_pitch_ + product_pitch_)) {}

  // Onto the sums of those panels, which are zero at first. `squares` has the source's channels,
  // the gradient's, and for each panel the products of each tile's largest two.
  void add(int64_t first_tile, int64_t count, int64_t first_panel, int64_t last_panel, float* sums,
           double* squares) {
    const auto [depthwise, groups, channels, outputs] = images_.groups;
    float* inputs = memory_.data();
    float* gradients = inputs + kPoints * input_pitch_;
    float* products = gradients + kPoints * gradient_pitch_;
    std::array<double, kMostTiles> energies;
    for (int64_t i = 0; i < count; ++i) {
      energies[i] =
          source_.read<true>(first_tile + i, 0, channels, inputs + terms_[i], input_pitch_);
    }
    if (first_panel == 0) source_.add_squares_to(squares);
    ahead_.clear();
    ahead_.fetches_panels = false;
    tiles_.look_ahead<kSpan>(images_.source.data, first_tile + count, count, ahead_);
    tiles_.look_ahead<kSide>(images_.results.data, first_tile + count, count, ahead_);
    ahead_.spread_over(kPoints * (last_panel - first_panel) *
                       panel_sizes(sizeof(float)).steps(channels, count, width_));
    for (int64_t first = first_panel * width_; first < last_panel * width_; first += width_) {
      const int64_t columns = std::min(width_, outputs - first);
      for (int64_t i = 0; i < count; ++i) {
        squares[channels + outputs + first / width_] +=
            energies[i] * gradient_.read<true>(first_tile + i, first, columns,
                                               gradients + i * padded(columns), gradient_pitch_);
      }
      for (int64_t channel = 0; channel < channels; channel += kChannels) {
        const int64_t rows = std::min(kChannels, channels - channel);
        for (int point = 0; point < kPoints; ++point) {
          multiply_panel(
              {inputs + point * input_pitch_ + channel, Offsets(rows_).first(rows),
               Offsets(terms_).first(count), gradients + point * gradient_pitch_, columns, ahead_},
              products + point * product_pitch_);
        }
        add_taps(products, rows, columns, sums + 9 * channel * outputs + first);
      }
    }
    gradient_.add_squares_to(squares + channels);
  }

 private:
  static constexpr int64_t kChannels = 32;

  void add_taps(const float* products, int64_t rows, int64_t columns, float* sums) const {
    const int64_t outputs = images_.groups.outputs;
    const int64_t point_pitch = product_pitch_;
    for (int64_t row = 0; row < rows; ++row, sums += 9 * outputs) {
      for (int64_t j = 0; j < columns; j += kWidth, products += kWidth) {
        const int64_t count = columns - j;
        transform<FilterAdjoint, kSpan, 3>(
            [&](int point) HWY_ATTR { return load(products + point * point_pitch); },
            [&](int tap, V x) HWY_ATTR {
              float* to = sums + tap * outputs + j;
              count >= kWidth ? store<float>(load(to) + x, to)
                              : store_first<float>(load_first(to, count) + x, to, count);
            });
      }
    }
  }

  const ImagePair<float>& images_;
  int64_t width_;
  Tiles tiles_;
  SourceReader source_;
  TileReader<ResultAdjoint, kSide> gradient_;
  Lookahead ahead_;
  std::vector<int64_t> terms_;
  std::vector<int64_t> rows_;
  int64_t input_pitch_;
  int64_t gradient_pitch_;
  int64_t product_pitch_;
  Scratch<float> memory_;
};

bool sum_gradient(const ImagePair<float>& images, float* gradient) {
  constexpr int64_t kPixelsPerShard = 1 << 16;
  if (!suits(images)) return false;
  const int64_t inputs = images.groups.inputs;
  const int64_t outputs = images.groups.outputs;
  const int64_t width = panel_sizes(sizeof(float)).width;
  std::vector<double> squares(inputs + outputs + ceil_div(outputs, width));
  const auto add = [&](int64_t begin, int64_t end, int64_t first_panel, int64_t last_panel,
                       float* sums) {
    for (int64_t term = 0; term < images.terms(); ++term) {
      std::fill(sums + term * outputs + first_panel * width,
                sums + term * outputs + std::min(outputs, last_panel * width), 0.0F);
    }
    GradientAdder adder(images);
    std::vector<double> own(squares.size());
    const int64_t blocks = ceil_div(end - begin, GradientAdder::kMostTiles);
    for (int64_t i = 0; i < blocks; ++i) {
      const int64_t first = (end - begin) * i / blocks;
      adder.add(begin + first, (end - begin) * (i + 1) / blocks - first, first_panel, last_panel,
                sums, own.data());
    }
    const std::lock_guard lock(mutex_of(&squares));
    for (size_t c = 0; c < own.size(); ++c) squares[c] += own[c];
  };
  Shards<float>(images, Tiles(images).count(), kPixelsPerShard)
      .sum(ceil_div(outputs, width), add, gradient);
  const auto largest_in = [&](int64_t first, int64_t count) {
    return std::ranges::max(std::span(squares).subspan(first, count));
  };
  // The second counts where outliers of both images share a tile, even if no tap joins them.
  const double typical = std::max(
      largest_in(0, inputs) * largest_in(inputs, outputs) / static_cast<double>(images.pixels()),
      largest_in(inputs + outputs, ceil_div(outputs, width)) / 256);
  return is_accurate(largest_of(gradient, images.terms() * outputs), typical);
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE::winograd

namespace oarlock::cpu::HWY_NAMESPACE {
bool winograd_correlate(const Correlation<float>& problem) { return winograd::correlate(problem); }
bool winograd_sum_gradient(const ImagePair<float>& images, float* gradient) {
  return winograd::sum_gradient(images, gradient);
}
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(winograd_correlate);
HWY_EXPORT(winograd_sum_gradient);

bool correlate_by_winograd(const Correlation<float>& problem) {
  return HWY_DYNAMIC_DISPATCH(winograd_correlate)(problem);
}
bool sum_weight_gradient_by_winograd(const ImagePair<float>& images, float* gradient) {
  return HWY_DYNAMIC_DISPATCH(winograd_sum_gradient)(images, gradient);
}

}  // namespace oarlock::cpu
#endif
