// Adaptive pooling: windows that cover the input and give a result of a chosen size.
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/nn/pool.h"
#include "ops/nn/spatial_helpers.h"

namespace oarlock {
namespace {

const OpHandle kAvgPool2d("avg_pool2d");

// Window i of an adaptive pool spans floor(i * input / output) to ceil((i + 1) * input / output).
// Uneven windows are gathered side by side, so that an ordinary pool can reduce them. A short
// window is filled up with its last element.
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

Shape result_shape(std::string_view op, const Tensor& x, const Dims& sizes) {
  check_pool_dtype(op, x);
  Shape shape{x.shape(0), x.shape(1)};
  shape.append(sizes.begin(), sizes.end());
  check(std::ranges::min(sizes) >= 0, op, "output_size {} holds a negative size", sizes);
  check(checked_numel(shape) == 0 || x.numel() > 0, op, "x {} has an empty spatial axis",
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

// Paddle's rules for `output_size`, on an `x` with its channels first.
Dims resolve_output_size(std::string_view op, int axes, const Tensor& x,
                         const AdaptiveSize& output_size) {
  check_pool_rank(op, x, axes);
  Dims sizes;
  for (const std::optional<int64_t>& size : resolve_each(op, "output_size", output_size, axes)) {
    sizes.push_back(size.value_or(x.shape(2 + sizes.size())));
  }
  return sizes;
}

MaxPoolResult adaptive_max(std::string_view op, int axes, const Tensor& x,
                           const AdaptiveSize& output_size, bool return_mask) {
  const Shape shape = result_shape(op, x, resolve_output_size(op, axes, x, output_size));
  if (checked_numel(shape) == 0) {
    return {empty_result(x, shape), return_mask ? zeros(shape, kInt32) : Tensor()};
  }
  Tensor spread = x;
  Tensor origins;  // The position in x of each element of `spread`.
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
  MaxPoolResult result =
      pool(spread, tiling(spread, kernel), {.is_max = true, .with_mask = return_mask});
  if (return_mask) result.mask = take(cast(flatten(origins), kInt32), result.mask);
  return result;
}

Tensor adaptive_avg(std::string_view op, int axes, const Tensor& x, const AdaptiveSize& output_size,
                    const DataFormat& data_format) {
  const bool channels_last = is_channels_last(op, data_format, formats_for(axes));
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    return adaptive_avg_pool(op, x, resolve_output_size(op, axes, x, output_size));
  });
}

AdaptiveSize read_output_size(const Literal& output_size) {
  return read_one_or_each(
      "output_size", output_size, [](std::string_view name, const Literal& size) {
        return size.is_none() ? std::nullopt : std::optional(read_integer(name, size));
      });
}

template <auto kFunction>
Tensor adaptive_avg_row(const Tensor& x, const Literal& output_size, std::string_view data_format) {
  return kFunction(x, read_output_size(output_size), DataFormat(data_format));
}

template <int kAxes>
TensorOrTuple adaptive_max_row(const Tensor& x, const Literal& output_size, bool return_mask) {
  return values_or_both(adaptive_max({}, kAxes, x, read_output_size(output_size), return_mask));
}

constexpr const char* kMaxSignature = "x|input, output_size, return_mask=False, name=None";

const Exports kExports{
    "nn.functional.pooling",
    {
        {"adaptive_avg_pool1d",
         +[](const Tensor& x, const Literal& output_size) {
           return adaptive_avg_pool1d(x, read_output_size(output_size));
         },
         "x|input, output_size, name=None", kFunction,
         "`adaptive_avg_pool2d` for sequences, [batch, channels, length]."},
        {"adaptive_avg_pool2d", &adaptive_avg_row<adaptive_avg_pool2d>,
         "x|input, output_size, data_format='NCHW', name=None", kFunction,
         "The means of `output_size` windows that cover each image. A size of None keeps its "
         "axis.\n\n"
         "Of m windows on an axis of length n, number i spans floor(i * n / m) up to\n"
         "ceil((i + 1) * n / m), so neighbours may overlap."},
        {"adaptive_avg_pool3d", &adaptive_avg_row<adaptive_avg_pool3d>,
         "x|input, output_size, data_format='NCDHW', name=None", kFunction,
         "`adaptive_avg_pool2d` for volumes."},
        {"adaptive_max_pool1d", &adaptive_max_row<1>, kMaxSignature, kFunction,
         "`adaptive_max_pool2d` for sequences."},
        {"adaptive_max_pool2d", &adaptive_max_row<2>, kMaxSignature, kFunction,
         "The maxima of the windows of `adaptive_avg_pool2d`, with a mask as in `max_pool2d`."},
        {"adaptive_max_pool3d", &adaptive_max_row<3>, kMaxSignature, kFunction,
         "`adaptive_max_pool2d` for volumes."},
    }};

}  // namespace

Tensor adaptive_avg_pool(std::string_view op, const Tensor& x, const Dims& sizes) {
  return as_one_op(*kAvgPool2d, x, [&](const Tensor& x) {
    const Shape shape = result_shape(op, x, sizes);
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

Tensor adaptive_avg_pool1d(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_avg("adaptive_avg_pool1d", 1, x, output_size, {});
}

Tensor adaptive_avg_pool2d(const Tensor& x, const AdaptiveSize& output_size,
                           const DataFormat& data_format) {
  return adaptive_avg("adaptive_avg_pool2d", 2, x, output_size, data_format);
}

Tensor adaptive_avg_pool3d(const Tensor& x, const AdaptiveSize& output_size,
                           const DataFormat& data_format) {
  return adaptive_avg("adaptive_avg_pool3d", 3, x, output_size, data_format);
}

Tensor adaptive_max_pool1d(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool1d", 1, x, output_size, /*return_mask=*/false).values;
}

Tensor adaptive_max_pool2d(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool2d", 2, x, output_size, /*return_mask=*/false).values;
}

Tensor adaptive_max_pool3d(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool3d", 3, x, output_size, /*return_mask=*/false).values;
}

MaxPoolResult adaptive_max_pool1d_with_mask(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool1d", 1, x, output_size, /*return_mask=*/true);
}

MaxPoolResult adaptive_max_pool2d_with_mask(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool2d", 2, x, output_size, /*return_mask=*/true);
}

MaxPoolResult adaptive_max_pool3d_with_mask(const Tensor& x, const AdaptiveSize& output_size) {
  return adaptive_max("adaptive_max_pool3d", 3, x, output_size, /*return_mask=*/true);
}

}  // namespace oarlock
