// Paddle's rules for resizing images, in terms of resample().
#include "ops/nn/interpolate.h"

#include <algorithm>
#include <cmath>

#include "oarlock/ops/elementwise/copy.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/nn/pool.h"
#include "ops/nn/resample.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "interpolate";

const OpDef kInterpolate =
    composite("interpolate", {AmpClass::kFloat32,
                              "bicubic_interp_v2 bilinear_interp_v2 linear_interp_v2 "
                              "nearest_interp_v2 trilinear_interp_v2"});

// In the order of InterpolateMode.
constexpr std::string_view kModeNames[] = {"nearest",  "area",    "linear",
                                           "bilinear", "bicubic", "trilinear"};

std::string_view name_of(InterpolateMode mode) { return kModeNames[static_cast<int>(mode)]; }

// The number of spatial axes that a mode needs, if it does not take any from 1 to 3.
std::optional<int> axes_of(InterpolateMode mode) {
  using enum InterpolateMode;
  if (mode == kNearest || mode == kArea) return std::nullopt;
  return mode == kLinear ? 1 : mode == kTrilinear ? 3 : 2;
}

Filter filter_of(const InterpolateOptions& options) {
  using enum Filter;
  if (options.mode == InterpolateMode::kNearest) return kNearest;
  if (options.mode == InterpolateMode::kBicubic) return options.antialias ? kSmoothCubic : kCubic;
  return options.antialias ? kSmoothLinear : kLinear;
}

void check_options(const Tensor& x, const InterpolateOptions& options) {
  const std::string_view mode = name_of(options.mode);
  const std::optional<int> axes = axes_of(options.mode);
  if (axes) {
    check(x.ndim() == *axes + 2, kOp, "mode '{}' takes {} axes, got {}", mode, *axes + 2,
          x.shape());
  }
  check(x.ndim() > 2 && x.ndim() <= kWindowAxes + 2, kOp, "mode '{}' takes 3 to 5 axes, got {}",
        mode, x.shape());
  check(options.align_mode == 0 || options.align_mode == 1, kOp,
        "align_mode must be 0 or 1, got {}", options.align_mode);
  check(!options.align_corners || options.mode != InterpolateMode::kNearest, kOp,
        "align_corners does not go with mode 'nearest'");
  check(!options.antialias || axes == 2, kOp,
        "antialias needs mode 'bilinear' or 'bicubic', got '{}'", mode);
  check(!options.recompute_scale_factor || !options.size.is_given(), kOp,
        "recompute_scale_factor does not go with size");
  check(options.size.is_given() != options.scale_factor.is_given(), kOp,
        "give either size or scale_factor");
}

// `x` has its channels first.
ResizeTarget resolve_target(const Tensor& x, const InterpolateOptions& options) {
  const int axes = x.ndim() - 2;
  ResizeTarget target;
  if (options.size.is_given()) {
    for (const int64_t size : resolve_each(kOp, "size", options.size, axes)) {
      if (size <= 0) fail(ErrorKind::kAssertion, kOp, "size must be positive, got {}", size);
      target.sizes.push_back(size);
    }
    return target;
  }
  const auto scales = resolve_each(kOp, "scale_factor", options.scale_factor, axes);
  for (int i = 0; i < axes; ++i) {
    check(scales[i] > 0 && std::isfinite(scales[i]), kOp,
          "scale_factor must be positive and finite, got {}", scales[i]);
    const double size = std::floor(static_cast<double>(x.shape(2 + i)) * scales[i]);
    check(size > 0, kOp, "scale_factor {} leaves nothing of {}", scales[i], x.shape());
    target.sizes.push_back(Scalar(size).to_int());
    if (!options.recompute_scale_factor) target.scales[i] = scales[i];
  }
  return target;
}

// As in Paddle, a fraction is cut off.
int64_t read_size(std::string_view name, const Literal& size) {
  return size.is_integer() ? size.number.to_int() : Scalar(read_real(name, size)).to_int();
}

Tensor interpolate_row(const Tensor& x, const Literal& size, const Literal& scale_factor,
                       std::string_view mode, bool align_corners, int64_t align_mode,
                       std::optional<std::string_view> data_format,
                       std::optional<bool> recompute_scale_factor, bool antialias) {
  InterpolateOptions options{.mode = parse_interpolate_mode(mode),
                             .align_corners = align_corners,
                             .align_mode = align_mode,
                             .recompute_scale_factor = recompute_scale_factor.value_or(false),
                             .antialias = antialias};
  if (!size.is_none()) options.size = read_one_or_each("size", size, read_size);
  if (!scale_factor.is_none()) {
    options.scale_factor = read_one_or_each("scale_factor", scale_factor, read_real);
  }
  if (data_format && !data_format->empty()) options.data_format = *data_format;
  return interpolate(x, options);
}

const Exports kExports{
    "nn.functional.common",
    {
        {"interpolate", &interpolate_row,
         "x|input, size=None, scale_factor=None, mode='nearest', align_corners=False, "
         "align_mode=0, "
         "data_format=None, recompute_scale_factor=None, antialias=False, name=None",
         kFunction,
         "Resizes the spatial axes to `size`, or by `scale_factor`, rounding down.\n\n"
         "`mode` is 'nearest', 'area' (adaptive average pooling), or by the number of spatial "
         "axes\n"
         "'linear', 'bilinear' or 'bicubic', and 'trilinear'. `align_corners` matches the centres "
         "of\n"
         "the outermost pixels. Otherwise their outer edges match, or for the linear modes with\n"
         "align_mode=1, the first centres alone. `recompute_scale_factor` samples by the ratio of "
         "the\n"
         "rounded sizes. `antialias` widens the two-dimensional kernels when shrinking."},
        {"upsample",
         +[](const Tensor& x, const Literal& size, const Literal& scale_factor,
             std::string_view mode, bool align_corners, int64_t align_mode,
             std::optional<std::string_view> data_format) {
           return interpolate_row(x, size, scale_factor, mode, align_corners, align_mode,
                                  data_format, std::nullopt, false);
         },
         "x, size=None, scale_factor=None, mode='nearest', align_corners=False, align_mode=0, "
         "data_format=None, name=None",
         kFunction, "`interpolate`, with fewer options."},
    }};

}  // namespace

InterpolateMode parse_interpolate_mode(std::string_view name) {
  return static_cast<InterpolateMode>(find_choice(kOp, "mode", lower_case(name), kModeNames));
}

Tensor resize(const Tensor& x, const ResizeTarget& target, const InterpolateOptions& options) {
  const Dims& sizes = target.sizes;
  check(!sizes.empty() && sizes.size() <= kWindowAxes && sizes.size() == x.ndim() - 2, kOp,
        "the size {} does not fit the spatial axes of x {}", sizes, x.shape());
  if (options.mode == InterpolateMode::kArea) return adaptive_avg_pool(kOp, x, sizes);
  const bool is_nearest = options.mode == InterpolateMode::kNearest;
  const bool is_cubic = options.mode == InterpolateMode::kBicubic;
  return as_one_op(kInterpolate, x, [&](const Tensor& x) {
    check_type(is_nearest || is_floating(x.dtype()), kOp,
               "mode '{}' needs floating-point numbers, not {}", name_of(options.mode), x.dtype());
    check(std::ranges::min(sizes) > 0 && std::ranges::max(sizes) <= INT32_MAX &&
              product(x.shape(), 2, x.ndim()) > 0,
          kOp, "x {} cannot be resized to {}", x.shape(), sizes);
    Shape shape{x.shape(0), x.shape(1)};
    shape.append(sizes.begin(), sizes.end());
    if (shape == x.shape()) return clone(x);

    ResampleAttrs attrs;
    for (int axis = 2; axis < x.ndim(); ++axis) {
      ResampledAxis grid{x.shape(axis), shape[axis]};
      const auto input = static_cast<double>(grid.input);
      const auto output = static_cast<double>(grid.output);
      const double scale = target.scales[axis - 2];
      grid.step = scale > 0 ? 1 / scale : input / output;
      check(grid.step <= 2 * input / output, kOp, "the scale {} does not give the size {}", scale,
            grid.output);
      if (options.align_corners) grid.step = grid.output > 1 ? (input - 1) / (output - 1) : 0;
      // As in Paddle, the two-dimensional modes put a lone result at the start of its axis.
      if (grid.output == 1 && sizes.size() == 2 && !options.antialias) grid.step = 0;
      if (grid.input == 1 && grid.output == 1) grid.step = 1;
      if (grid.input != grid.output || grid.step != 1) grid.filter = filter_of(options);
      grid.shift = !options.align_corners && (is_cubic || options.align_mode == 0) ? 0.5 : 0;
      attrs.axes[axis - x.ndim() + kWindowAxes] = grid;
    }
    return resample(x, attrs);
  });
}

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  check_options(x, options);
  static constexpr std::string_view kSequenceFormats[] = {"NCW", "NWC"};
  const FormatNames formats = x.ndim() == 3 ? kSequenceFormats : formats_for(x.ndim() - 2);
  const bool channels_last = is_channels_last(kOp, in_upper_case(options.data_format), formats);
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    return resize(x, resolve_target(x, options), options);
  });
}

}  // namespace oarlock
