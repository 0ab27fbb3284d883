// 3x3 convolutions of stride 1 by Winograd's algorithm. See tiles-inl.h.
#include <numeric>

#include "backends/cpu/conv/correlation.h"
#include "core/allocator.h"
#include "core/locks.h"
#include "core/work_stealing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/winograd/correlate.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/conv/winograd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using namespace winograd;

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
  parallel_items(parts * blocks, weights / 16 * ceil_div(tiles, blocks) / parts, [&](Items& items) {
    Correlator correlator(problem, filters, ceil_div(tiles, blocks));
    std::vector<double> own(inputs);
    for (int64_t last_part = -1; const std::optional<int64_t> next = items.next();) {
      const int64_t i = *next;
      const int64_t part = i / blocks;
      const int64_t first = tiles * (i % blocks) / blocks;
      correlator.ahead.fetches_panels = std::exchange(last_part, part) != part || !is_cached;
      correlator.run(first, tiles * (i % blocks + 1) / blocks - first, filters.count * part / parts,
                     filters.count * (part + 1) / parts, own.data());
    }
    const std::lock_guard lock(mutex_of(&squares));
    largest_result = std::max(largest_result, correlator.largest_result);
    for (int64_t c = 0; c < inputs; ++c)
      squares[c] += own[c] / static_cast<double>(problem.pixels());
  });
  const float* bias = problem.epilogue.bias;
  const double cancelled =
      bias != nullptr ? std::bit_cast<float>(largest_of(bias, problem.groups.outputs)) / 4.5 : 0;
  return is_accurate(largest_result, typical_square(filters, squares), cancelled);
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(correlate);

bool correlate_by_winograd(const Correlation<float>& problem) {
  return HWY_DYNAMIC_DISPATCH(correlate)(problem);
}

}  // namespace oarlock::cpu
#endif
