// The gradient of 3x3 filters of stride 1 by Winograd's algorithm. See tiles-inl.h.
#include "backends/cpu/conv/shards.h"
#include "core/locks.h"
#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/winograd/weight_gradient.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/conv/winograd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using namespace winograd;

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
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(sum_gradient);

bool sum_weight_gradient_by_winograd(const ImagePair<float>& images, float* gradient) {
  return HWY_DYNAMIC_DISPATCH(sum_gradient)(images, gradient);
}

}  // namespace oarlock::cpu
#endif
