// Adaptive and fractional pooling: windows that cover the input and give a result of a chosen size.
#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/nn/pool.h"
#include "ops/nn/resample.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

const OpHandle kAvgPool2d("avg_pool2d");

// Takes x, and for each of three spatial axes the start and the end of each window. The attributes
// are the result's shape. It gives the position of each maximum in its image, as max_pool2d does.
const OpDef kWindowArgmax{
    .name = "window_argmax",
    .infer =
        [](OpCall& call) {
          const Tensor& x = call.in(0);
          const DType positions = product(x.shape(), 2, x.ndim()) <= INT32_MAX ? kInt32 : kInt64;
          const Shape shape = call.attrs.dims();
          call.set_kernel_dtype(x.dtype());
          call.add_output(shape, dense_strides(shape, has_channels_innermost(x)), positions);
        },
    .vjp = NoRule::kNotDifferentiable,
};

// The windows along one axis.
struct AxisWindows {
  int64_t kernel = 0;                // The longest.
  std::vector<int64_t> starts = {};  // Empty if they tile the axis.
  std::vector<int64_t> counts = {};

  // The windows side by side, so that an ordinary pool can reduce them. A short one is filled up
  // with its last element.
  std::vector<int64_t> positions() const {
    std::vector<int64_t> all;
    for (size_t i = 0; i < starts.size(); ++i) {
      for (int64_t tap = 0; tap < kernel; ++tap)
        all.push_back(starts[i] + std::min(tap, counts[i] - 1));
    }
    return all;
  }
};

// Window i spans start(i) up to end(i).
AxisWindows uneven_windows(int64_t count, const auto& start, const auto& end) {
  AxisWindows windows{.starts = std::vector<int64_t>(count), .counts = std::vector<int64_t>(count)};
  for (int64_t i = 0; i < count; ++i) {
    windows.starts[i] = start(i);
    windows.counts[i] = end(i) - start(i);
  }
  windows.kernel = std::ranges::max(windows.counts);
  return windows;
}

AxisWindows adaptive_windows(int64_t input, int64_t output) {
  if (input % output == 0) return {input / output};
  checked_multiply(checked_add(input, 1), output);
  return uneven_windows(
      output, [&](int64_t i) { return i * input / output; },
      [&](int64_t i) { return ceil_div((i + 1) * input, output); });
}

// Graham's pseudo-random sequence: window i starts at floor((i + u) * step), less the start of the
// first. It is computed in float32, so that each window falls where Paddle's does.
AxisWindows fractional_windows(int64_t input, int64_t output, int64_t kernel, float u) {
  const auto real = [](int64_t n) { return static_cast<float>(n); };
  const float step =
      real(input - kernel) / real(kernel > 0 ? std::max<int64_t>(output - 1, 1) : output);
  if (kernel == 0) {
    // Keeps the first and the last window within one of the others' length.
    const int64_t least = input / output;
    u *= std::min(real(least + 2) / step - 1, real(input + 1 - least) / step - real(output - 1));
  }
  const auto edge = [&](int64_t i) {
    return static_cast<int64_t>((real(i) + u) * step) - static_cast<int64_t>(u * step);
  };
  const auto start = [&](int64_t i) { return std::min(edge(i), input - 1); };
  return uneven_windows(output, start, [&](int64_t i) {
    return std::clamp(kernel > 0 ? start(i) + kernel : edge(i + 1), start(i) + 1, input);
  });
}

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

// For uneven windows on the CPU, if they are short enough to be summed one term after another.
std::optional<ResampleAttrs> as_resampling(const Tensor& x, const Shape& shape) {
  constexpr int64_t kMostTerms = 1024;
  ResampleAttrs attrs;
  bool is_even = true;
  int64_t terms = 1;
  for (int axis = 2; axis < x.ndim(); ++axis) {
    checked_multiply(checked_add(x.shape(axis), 1), shape[axis]);
    attrs.axes[axis - x.ndim() + kWindowAxes] = {x.shape(axis), shape[axis], Filter::kArea};
    is_even &= x.shape(axis) % shape[axis] == 0;
    terms *= ceil_div(x.shape(axis), shape[axis]);
  }
  return x.place().is_cpu() && !is_even && terms <= kMostTerms ? std::optional(attrs)
                                                               : std::nullopt;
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

// The maxima of windows_along(axis), which fill a result of `shape`.
MaxPoolResult maxima(const Tensor& x, const Shape& shape, bool return_mask,
                     const auto& windows_along) {
  if (checked_numel(shape) == 0) {
    return {empty_result(x, shape), return_mask ? zeros(shape, kInt32) : Tensor()};
  }
  std::vector<AxisWindows> windows;
  Dims kernel;
  for (int axis = 2; axis < x.ndim(); ++axis) {
    kernel.push_back(windows.emplace_back(windows_along(axis)).kernel);
  }
  if (std::ranges::all_of(windows, [](const AxisWindows& each) { return each.starts.empty(); })) {
    return pool(x, tiling(x, kernel), {.is_max = true, .with_mask = return_mask});
  }
  check(!return_mask || product(x.shape(), 2, x.ndim()) <= INT32_MAX, {},
        "the positions in x {} do not fit int32", x.shape());
  std::vector<int64_t> bounds;
  for (int axis = x.ndim() - kWindowAxes; axis < x.ndim(); ++axis) {
    const AxisWindows absent{1};
    const AxisWindows& along = axis < 2 ? absent : windows[axis - 2];
    for (int64_t i = 0; i < (axis < 2 ? 1 : shape[axis]); ++i) {
      const bool is_even = along.starts.empty();
      bounds.push_back(is_even ? i * along.kernel : along.starts[i]);
      bounds.push_back(bounds.back() + (is_even ? along.kernel : along.counts[i]));
    }
  }
  const Tensor mask = apply(kWindowArgmax, {make_alias(x), constant_vector(bounds)}, shape);
  const Tensor winners = take_along_axis(flatten(x, 2), flatten(mask, 2), 2);
  return {reshape_exactly(winners, shape), return_mask ? mask : Tensor()};
}

MaxPoolResult adaptive_max(std::string_view op, int axes, const Tensor& x,
                           const AdaptiveSize& output_size, bool return_mask) {
  const Shape shape = result_shape(op, x, resolve_output_size(op, axes, x, output_size));
  return maxima(x, shape, return_mask,
                [&](int axis) { return adaptive_windows(x.shape(axis), shape[axis]); });
}

MaxPoolResult fractional_max(std::string_view op, int axes, const Tensor& x,
                             const AdaptiveSize& output_size, const FractionalOptions& options) {
  const Shape shape = result_shape(op, x, resolve_output_size(op, axes, x, output_size));
  const Dims& kernels = options.kernel_size.values;
  check(kernels.size() <= 1 || kernels.size() == axes, op,
        "kernel_size {} does not fit {} spatial axes", kernels, axes);
  const double u = options.offset ? *options.offset : read_scalar(rand({}, kFloat32)).to_double();
  check(u >= 0 && u < 1, op, "random_u must lie between 0 and 1, got {}", u);
  return maxima(x, shape, options.with_mask, [&](int axis) {
    const int64_t kernel = kernels.empty() ? 0 : kernels[kernels.size() == 1 ? 0 : axis - 2];
    check(kernel >= 0 && kernel <= x.shape(axis) && shape[axis] <= x.shape(axis), op,
          "x {} is too small for {} windows of kernel_size {}", x.shape(), shape[axis], kernels);
    return fractional_windows(x.shape(axis), shape[axis], kernel, static_cast<float>(u));
  });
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

template <int kAxes>
TensorOrTuple fractional_max_row(const Tensor& x, const Literal& output_size,
                                 const Dims& kernel_size, std::optional<double> random_u,
                                 bool return_mask) {
  if (random_u == 0) random_u.reset();  // As in Paddle.
  return values_or_both(fractional_max({}, kAxes, x, read_output_size(output_size),
                                       {kernel_size, random_u, return_mask}));
}

constexpr const char* kMaxSignature =
    "x|input, output_size, return_mask|return_indices=False, name=None";
constexpr const char* kFractionalSignature =
    "x|input, output_size, kernel_size=None, random_u=None, return_mask|return_indices=False, "
    "name=None";

const Exports kExports{
    "nn.functional.pooling",
    {
        {"adaptive_avg_pool1d",
         +[](const Tensor& x, const Literal& output_size) {
           return adaptive_avg_pool1d(x, read_output_size(output_size));
         },
         "x|input, output_size, name=None",
         kFunction,
         "`adaptive_avg_pool2d` for sequences, [batch, channels, length].",
         {.also = ".adaptive_avg_pool1d"}},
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
        {"fractional_max_pool2d", &fractional_max_row<2>, kFractionalSignature, kFunction,
         "Max pooling by a ratio that need not be whole.\n\n"
         "The steps between windows have two lengths, in an order that `random_u` in (0, 1) "
         "decides; "
         "by default it is drawn. Without `kernel_size`, each window reaches to the next."},
        {"fractional_max_pool3d", &fractional_max_row<3>, kFractionalSignature, kFunction,
         "`fractional_max_pool2d` for volumes."},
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
    if (const std::optional<ResampleAttrs> attrs = as_resampling(x, shape))
      return resample(x, *attrs);
    Tensor spread = widen_half(x);
    Tensor correction;  // For the zeros that fill up short windows.
    Dims kernel;
    for (int axis = 2; axis < x.ndim(); ++axis) {
      const AxisWindows windows = adaptive_windows(x.shape(axis), shape[axis]);
      kernel.push_back(windows.kernel);
      if (windows.starts.empty()) continue;
      spread = take_pixels(spread, windows.positions(), axis);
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

MaxPoolResult fractional_max_pool2d(const Tensor& x, const AdaptiveSize& output_size,
                                    const FractionalOptions& options) {
  return fractional_max("fractional_max_pool2d", 2, x, output_size, options);
}

MaxPoolResult fractional_max_pool3d(const Tensor& x, const AdaptiveSize& output_size,
                                    const FractionalOptions& options) {
  return fractional_max("fractional_max_pool3d", 3, x, output_size, options);
}

}  // namespace oarlock
