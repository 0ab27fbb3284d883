// Resizing images, one axis after another: each result is a weighted sum of a few gathered inputs.
#include <array>
#include <cmath>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/spatial.h"

namespace oarlock {
namespace {

struct Grid {
  int64_t input;
  int64_t output;
  double step;  // Between results, in inputs.
};

// For each result along an axis, one term of its sum.
struct Tap {
  std::vector<int64_t> positions;
  std::vector<double> weights;
};

// Keys' kernel, with its slope at distance 1 as a parameter.
double cubic(double distance, double slope) {
  const double d = std::abs(distance);
  if (d <= 1) return (d - 1) * (((slope + 2) * d - 1) * d - 1);
  return d < 2 ? slope * (d - 1) * (d - 2) * (d - 2) : 0;
}

double triangle(double distance) { return std::max(1 - std::abs(distance), 0.0); }

// Rounded in single precision, which decides the pixel that Paddle picks at a boundary.
std::vector<int64_t> nearest_positions(const Grid& grid) {
  std::vector<int64_t> positions(grid.output);
  for (int64_t i = 0; i < grid.output; ++i) {
    const float at = static_cast<float>(grid.step) * static_cast<float>(i);
    positions[i] = std::min(static_cast<int64_t>(at), grid.input - 1);
  }
  return positions;
}

// Past its ends, an axis repeats them. `shift` is 0.5 where pixels count from their centres.
std::vector<Tap> interpolating_taps(const Grid& grid, bool is_cubic, double shift) {
  std::vector<Tap> taps(is_cubic ? 4 : 2);
  for (int64_t i = 0; i < grid.output; ++i) {
    const double at = grid.step * (static_cast<double>(i) + shift) - shift;
    int64_t position = static_cast<int64_t>(std::floor(at)) - (is_cubic ? 1 : 0);
    for (Tap& tap : taps) {
      const double distance = static_cast<double>(position) - at;
      tap.positions.push_back(std::clamp<int64_t>(position++, 0, grid.input - 1));
      tap.weights.push_back(is_cubic ? cubic(distance, -0.75) : triangle(distance));
    }
  }
  return taps;
}

// The kernel widens with the step. It is cut off at the ends of the axis, and scaled to sum to 1.
std::vector<Tap> smoothing_taps(const Grid& grid, bool is_cubic) {
  const double width = std::max(grid.step, 1.0);
  const double reach = width * (is_cubic ? 2 : 1);
  std::vector<Tap> taps(std::min(static_cast<int64_t>(std::ceil(2 * reach)), grid.input));
  for (int64_t i = 0; i < grid.output; ++i) {
    const double at = grid.step * (static_cast<double>(i) + 0.5) - 0.5;
    int64_t position = std::max<int64_t>(static_cast<int64_t>(std::floor(at - reach)) + 1, 0);
    const int64_t last = std::min(static_cast<int64_t>(std::ceil(at + reach)), grid.input) - 1;
    double total = 0;
    for (Tap& tap : taps) {
      const double distance = (static_cast<double>(position) - at) / width;
      const double weight = is_cubic ? cubic(distance, -0.5) : triangle(distance);
      tap.weights.push_back(position <= last ? weight : 0);
      tap.positions.push_back(std::min(position++, last));
      total += tap.weights.back();
    }
    for (Tap& tap : taps) tap.weights.back() /= total == 0 ? 1 : total;
  }
  return taps;
}

Tensor weighted_sum(const Tensor& x, const std::vector<Tap>& taps, int axis) {
  Tensor total;
  for (const Tap& tap : taps) {
    const Tensor weights = along_axis(cast(constant_vector(tap.weights), x.dtype()), x, axis);
    const Tensor term = take_pixels(x, tap.positions, axis) * weights;
    total = total.defined() ? total + term : term;
  }
  return total;
}

const OpDef kInterpolate =
    composite("interpolate", {AmpClass::kFloat32,
                              "bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 "
                              "nearest_interp_v2 trilinear_interp_v2"});

Tensor interpolate(const Tensor& x, const Dims& sizes, std::string_view mode, bool align_corners,
                   int64_t align_mode, bool antialias, double first_scale, double second_scale,
                   double third_scale) {
  return as_one_op(kInterpolate, x, [&](const Tensor& x) {
    const bool is_nearest = mode == "nearest";
    const bool is_cubic = mode == "bicubic";
    check(is_nearest || is_cubic || mode.ends_with("linear"), {}, "there is no mode '{}'", mode);
    check(!sizes.empty() && sizes.size() <= kWindowAxes && sizes.size() == x.ndim() - 2, {},
          "the size {} does not fit the spatial axes of x {}", sizes, x.shape());
    check_type(is_nearest || is_floating(x.dtype()), {},
               "mode '{}' needs floating-point numbers, not {}", mode, x.dtype());
    check(std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= INT32_MAX &&
              product(x.shape(), 2, x.ndim()) > 0,
          {}, "x {} cannot be resized to {}", x.shape(), sizes);
    Shape shape{x.shape(0), x.shape(1)};
    shape.append(sizes.begin(), sizes.end());
    if (shape == x.shape()) return clone(x);

    const std::array scales{first_scale, second_scale, third_scale};
    // The last axis is the slowest to gather along, so its turn comes while the tensor is small.
    const bool grows = checked_numel(shape) > x.numel();
    Tensor y = is_nearest ? x : widen_half(x);
    for (int turn = 0; turn < sizes.size(); ++turn) {
      const int axis = grows ? x.ndim() - 1 - turn : 2 + turn;
      Grid grid{x.shape(axis), shape[axis]};
      const auto input = static_cast<double>(grid.input);
      const auto output = static_cast<double>(grid.output);
      grid.step = scales[axis - 2] > 0 ? 1 / scales[axis - 2] : input / output;
      check(grid.step <= 2 * input / output, {}, "the scale {} does not give the size {}",
            scales[axis - 2], grid.output);
      if (align_corners) grid.step = grid.output > 1 ? (input - 1) / (output - 1) : 0;
      // As in Paddle, the two-dimensional modes put a lone result at the start of its axis.
      if (grid.output == 1 && sizes.size() == 2 && !antialias) grid.step = 0;
      if (grid.input == grid.output && (grid.step == 1 || grid.input == 1)) continue;
      if (is_nearest) {
        y = take_pixels(y, nearest_positions(grid), axis);
      } else if (antialias) {
        y = weighted_sum(y, smoothing_taps(grid, is_cubic), axis);
      } else {
        const double shift = !align_corners && (is_cubic || align_mode == 0) ? 0.5 : 0;
        y = weighted_sum(y, interpolating_taps(grid, is_cubic, shift), axis);
      }
    }
    return cast(y, x.dtype());
  });
}

const Exports kExports{
    {"interpolate", &interpolate,
     "x, size, mode='nearest', align_corners=False, align_mode=0, antialias=False, first_scale=0, "
     "second_scale=0, third_scale=0",
     kInternal, "Resizes [N, C, ...]. An axis with a scale is sampled by it, not by its sizes."},
};

}  // namespace
}  // namespace oarlock
