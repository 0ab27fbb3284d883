// Pooling over one or three axes, and adaptive pooling, all made of two-dimensional pooling.
#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/per_axis.h"
#include "oarlock/ops/pool.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/shape/axes.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/spatial.h"

namespace oarlock {
namespace {

const OpHandle kAvgPool2d("avg_pool2d");
const OpHandle kMaxPool2d("max_pool2d");

// How the windows are reduced.
struct Pooling {
  bool is_max = false;
  bool with_mask = false;
  bool exclusive = true;
};
using Pooled = MaxPoolResult;

Pooled reshaped(const Pooled& pooled, const auto& rearrange) {
  return {rearrange(pooled.values), pooled.mask.defined() ? rearrange(pooled.mask) : Tensor()};
}

Pooled pool_images(const Tensor& x, const WindowAxis& rows, const WindowAxis& columns,
                   const Pooling& how) {
  const PerAxis kernel{rows.kernel, columns.kernel};
  const PoolOptions options{
      .stride = {rows.stride, columns.stride},
      .padding = {rows.before, overhang(rows), columns.before, overhang(columns)}};
  if (how.with_mask) return max_pool2d_with_mask(x, kernel, options);
  return {how.is_max ? max_pool2d(x, kernel, options)
                     : avg_pool2d(x, kernel, options, how.exclusive)};
}

// Each plane by itself, then across the planes. The first of tied maxima still wins.
Pooled pool_volumes(const Tensor& x, const Window& window, const Pooling& how) {
  return as_one_op(how.is_max ? *kMaxPool2d : *kAvgPool2d, x, [&](const Tensor& x) {
    const auto& [depth, rows, columns] = window;
    // The planes join whichever axis they can without a copy.
    const bool joins_batch = has_channels_innermost(x);
    const Tensor source = joins_batch ? swapaxes(x, 1, 2) : x;
    const Tensor images = joins_batch ? flatten(source, 0, 1) : flatten(source, 1, 2);
    const int64_t area = checked_multiply(rows.output, columns.output);
    const Pooled planes =
        reshaped(pool_images(how.is_max ? images : widen_half(images), rows, columns, how),
                 [&](const Tensor& y) {
                   const Tensor apart = reshape_exactly(
                       y, {source.shape(0), source.shape(1), source.shape(2), area});
                   return joins_batch ? swapaxes(apart, 1, 2) : apart;
                 });
    Pooled result = pool_images(planes.values, depth, {.input = area, .output = area}, how);
    result.values = cast(result.values, x.dtype());
    if (how.with_mask && result.mask.numel() > 0) {
      check(product(x.shape(), 2, 5) <= INT32_MAX, {}, "the positions in x {} do not fit int32",
            x.shape());
      const Tensor plane = floor_divide(maximum(result.mask, 0), area);
      const Tensor inside = take_along_axis(planes.mask, plane, 2);
      result.mask = where(minimum(result.mask, inside) < 0, -1,
                          plane * (rows.input * columns.input) + inside);
    }
    const Shape shape = window_shape(x.shape(0), x.shape(1), window, &WindowAxis::output, 5);
    return reshaped(result, [&](const Tensor& y) { return reshape_exactly(y, shape); });
  });
}

Pooled pool(const Tensor& x, const Window& window, const Pooling& how) {
  if (x.ndim() == 5) return pool_volumes(x, window, how);
  if (x.ndim() == 4) return pool_images(x, window[1], window[2], how);
  return reshaped(pool_images(unsqueeze(x, {2}), window[1], window[2], how),
                  [](const Tensor& y) { return squeeze(y, {2}); });
}

void check_input(const Tensor& x, int64_t axes) {
  check(axes >= 1 && axes <= kWindowAxes && x.ndim() == axes + 2, {},
        "x {} must have a batch axis, channels and {} more", x.shape(), axes);
  check_type(is_floating(x.dtype()), {}, "needs floating-point numbers, not {}", x.dtype());
}

Window place_window(const Tensor& x, int64_t axes, const Dims& kernel_size, const Dims& stride,
                    const Dims& padding, bool same_padding, bool ceil_mode) {
  check_input(x, axes);
  return make_window({}, x.shape(),
                     {.kernel = kernel_size,
                      .stride = stride.empty() ? kernel_size : stride,
                      .padding = padding,
                      .same_padding = same_padding,
                      .ceil_mode = ceil_mode});
}

std::vector<Tensor> listed(const Pooled& pooled) {
  if (!pooled.mask.defined()) return {pooled.values};
  return {pooled.values, pooled.mask};
}

std::vector<Tensor> max_pool(const Tensor& x, int64_t axes, const Dims& kernel_size,
                             const Dims& stride, const Dims& padding, bool same_padding,
                             bool ceil_mode, bool return_mask) {
  const Window window =
      place_window(x, axes, kernel_size, stride, padding, same_padding, ceil_mode);
  return listed(pool(x, window, {.is_max = true, .with_mask = return_mask}));
}

Tensor avg_pool(const Tensor& x, int64_t axes, const Dims& kernel_size, const Dims& stride,
                const Dims& padding, bool same_padding, bool ceil_mode, bool exclusive,
                std::optional<double> divisor_override) {
  const Window window =
      place_window(x, axes, kernel_size, stride, padding, same_padding, ceil_mode);
  Tensor means = pool(x, window, {.exclusive = exclusive}).values;
  if (!divisor_override) return means;
  check(*divisor_override != 0, {}, "divisor_override must not be 0");
  double volume = 1;
  for (const WindowAxis& axis : window) volume *= static_cast<double>(axis.kernel);
  return means * (volume / *divisor_override);
}

// Window i of an adaptive pool spans floor(i * input / output) to ceil((i + 1) * input / output).
// Where they are uneven, copies of them are laid side by side, and a short one repeats its last.
struct AdaptiveAxis {
  AdaptiveAxis(int64_t input, int64_t output) : kernel(input / output) {
    if (input % output == 0) return;
    checked_multiply(checked_add(input, 1), output);
    counts.reserve(output);
    for (int64_t i = 0; i < output; ++i) {
      counts.push_back(ceil_div((i + 1) * input, output) - i * input / output);
    }
    kernel = std::ranges::max(counts);
    for (int64_t i = 0; i < output; ++i) {
      for (int64_t tap = 0; tap < kernel; ++tap) {
        positions.push_back(i * input / output + std::min(tap, counts[i] - 1));
      }
    }
  }

  int64_t kernel;
  std::vector<int64_t> counts;
  std::vector<int64_t> positions;  // Empty if the windows tile the axis as it is.
};

// The shape of the result.
Shape check_adaptive(const Tensor& x, const Dims& sizes) {
  check_input(x, sizes.size());
  Shape shape{x.shape(0), x.shape(1)};
  shape.append(sizes.begin(), sizes.end());
  check(std::ranges::min(sizes) >= 0, {}, "output_size {} holds a negative size", sizes);
  check(checked_numel(shape) == 0 || x.numel() > 0, {}, "x {} has an empty spatial axis",
        x.shape());
  return shape;
}

// A result without elements, which still has a gradient.
Tensor empty_result(const Tensor& x, const Shape& shape) {
  return reshape_exactly(clone(narrow(x, 0, 0, 0)), shape);
}

Window tiling(const Tensor& x, const Dims& kernel) {
  return make_window({}, x.shape(), {.kernel = kernel, .stride = kernel, .padding = 0});
}

std::vector<Tensor> adaptive_max_pool(const Tensor& x, const Dims& sizes, bool return_mask) {
  const Shape shape = check_adaptive(x, sizes);
  if (checked_numel(shape) == 0) {
    return listed({empty_result(x, shape), return_mask ? zeros(shape, kInt32) : Tensor()});
  }
  Tensor spread = x;
  Tensor origins;  // Of each element of a spread image.
  Dims kernel;
  for (int axis = 2; axis < x.ndim(); ++axis) {
    const AdaptiveAxis windows(x.shape(axis), shape[axis]);
    kernel.push_back(windows.kernel);
    const bool is_even = windows.positions.empty();
    if (!is_even) spread = take_pixels(spread, windows.positions, axis);
    if (!return_mask) continue;
    const Tensor line = is_even ? arange(x.shape(axis)) : constant_vector(windows.positions);
    origins = origins.defined() ? unsqueeze(origins * x.shape(axis), {-1}) + line : line;
  }
  Pooled result = pool(spread, tiling(spread, kernel), {.is_max = true, .with_mask = return_mask});
  if (return_mask) result.mask = take(cast(flatten(origins), kInt32), result.mask);
  return listed(result);
}

Tensor adaptive_avg_pool(const Tensor& x, const Dims& sizes) {
  return as_one_op(*kAvgPool2d, x, [&](const Tensor& x) {
    const Shape shape = check_adaptive(x, sizes);
    if (checked_numel(shape) == 0) return empty_result(x, shape);
    if (std::ranges::max(sizes) == 1) {
      const Dims axes = axes_beside_channels(x.ndim());
      return mean(x, Dims(axes.begin() + 1, axes.end()), /*keepdim=*/true);
    }
    Tensor spread = widen_half(x);
    Tensor correction;  // For the zeros that fill up short windows.
    Dims kernel;
    for (int axis = 2; axis < x.ndim(); ++axis) {
      const AdaptiveAxis windows(x.shape(axis), shape[axis]);
      kernel.push_back(windows.kernel);
      if (windows.positions.empty()) continue;
      spread = take_pixels(spread, windows.positions, axis);
      if (std::ranges::min(windows.counts) == windows.kernel) continue;
      const Tensor counts = constant_vector(windows.counts);
      const Tensor is_own = flatten(arange(windows.kernel) < unsqueeze(counts, {-1}));
      spread = where(along_axis(is_own, x, axis), spread, 0);
      const Tensor factor = along_axis(windows.kernel / cast(counts, spread.dtype()), x, axis);
      correction = correction.defined() ? correction * factor : factor;
    }
    const Tensor means = pool(spread, tiling(spread, kernel), {}).values;
    return cast(correction.defined() ? means * correction : means, x.dtype());
  });
}

const Exports kExports{
    {"max_pool", &max_pool,
     "x, axes, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
     "return_mask=False",
     kInternal, "As max_pool2d, over 1 to 3 spatial axes."},
    {"avg_pool", &avg_pool,
     "x, axes, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
     "exclusive=True, divisor_override=None",
     kInternal, "As avg_pool2d, over 1 to 3 spatial axes."},
    {"adaptive_max_pool", &adaptive_max_pool, "x, output_size, return_mask=False", kInternal,
     "The maxima of windows that cover [N, C, ...], then their positions if asked for."},
    {"adaptive_avg_pool", &adaptive_avg_pool, "x, output_size", kInternal,
     "The means of windows that cover [N, C, ...]."},
};

}  // namespace
}  // namespace oarlock
