// Pooling with windows of one size. The kernels pool images; sequences and volumes are reduced to
// those. Averaging is linear, and so is picking the maxima once their positions are known, so each
// forms with its adjoint a pair that gives derivatives of any order.
#include "ops/nn/pool.h"

#include <cmath>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/arguments.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

constexpr int kRank = 4;

// Input 0 has the sizes `from`, and the result the sizes `to`.
template <int64_t WindowAxis::*kFrom, int64_t WindowAxis::*kTo>
void infer_pool(OpCall& call) {
  const auto& attrs = call.attrs.as<PoolAttrs>();
  const Tensor& x = call.in(0);
  check_window_operand(x, attrs.window, kFrom);
  const Shape shape = window_shape(x.shape(0), x.shape(1), attrs.window, kTo, kRank);
  call.add_output(shape, dense_strides(shape, attrs.channels_last != 0), x.dtype());
}
constexpr auto infer_pooled = infer_pool<&WindowAxis::input, &WindowAxis::output>;
constexpr auto infer_unpooled = infer_pool<&WindowAxis::output, &WindowAxis::input>;

void infer_max_pool(OpCall& call) {
  infer_pooled(call);
  const Shape& shape = call.in(0).shape();
  check(checked_multiply(shape[2], shape[3]) <= INT32_MAX, {},
        "the positions in x {} do not fit int32", shape);
  const bool with_mask = call.attrs.as<PoolAttrs>().with_mask != 0;
  call.add_output(with_mask ? make_meta(geometry_of(call.out()), kInt32) : Tensor());
}

extern const OpDef kAvgPoolGrad;
const OpDef kAvgPool{
    .name = "avg_pool2d",
    .infer = infer_pooled,
    .linear_in = {input(0)},
    .samples = input(0),
    .amp = {.aliases = "pool2d"},
    .vjp = [](Vjp& c) { c.set(0, apply(kAvgPoolGrad, {c.g()}, c.attrs)); },
};

const OpDef kAvgPoolGrad{
    .name = "avg_pool2d_grad",
    .infer = infer_unpooled,
    .linear_in = {input(0)},
    .samples = input(0),
    .vjp = [](Vjp& c) { c.set(0, apply(kAvgPool, {c.g()}, c.attrs)); },
};

extern const OpDef kMaxPoolGrad;
const OpDef kMaxPool{
    .name = "max_pool2d",
    .infer = infer_max_pool,
    .samples = input(0),
    .amp = {.aliases = "max_pool2d_with_index pool2d"},
    .first_auxiliary_output = 1,
    .saves = {output(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kMaxPoolGrad, {c.g(), c.out(1)}, c.attrs));
        },
};

const OpDef kMaxPoolPick{
    .name = "max_pool2d_pick",
    .infer = infer_pooled,
    .linear_in = {input(0)},
    .samples = input(0) | input(1),
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kMaxPoolGrad, {c.g(), c.in(1)}, c.attrs));
        },
};

const OpDef kMaxPoolGrad{
    .name = "max_pool2d_grad",
    .infer = infer_unpooled,
    .linear_in = {input(0)},
    .samples = input(0) | input(1),
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kMaxPoolPick, {c.g(), c.in(1)}, c.attrs));
        },
};

constexpr Pooling kMaxima{.is_max = true};
constexpr Pooling kMaximaWithMask{.is_max = true, .with_mask = true};

MaxPoolResult rearranged(const MaxPoolResult& pooled, const auto& rearrange) {
  return {rearrange(pooled.values), pooled.mask.defined() ? rearrange(pooled.mask) : Tensor()};
}

MaxPoolResult pool_images(const Tensor& x, const WindowAxis& rows, const WindowAxis& columns,
                          const Pooling& how) {
  PoolAttrs attrs{.window = {WindowAxis(), rows, columns},
                  .channels_last = has_channels_innermost(x)};
  if (!how.is_max) {
    attrs.exclusive = how.exclusive;
    return {apply(kAvgPool, {x}, attrs)};
  }
  attrs.with_mask = how.with_mask || may_be_differentiated({x});
  Tensors results = apply_all(kMaxPool, {x}, attrs);
  return {std::move(results[0]), how.with_mask ? std::move(results[1]) : Tensor()};
}

// Pools each plane by itself, then across the planes. The first of tied maxima still wins.
MaxPoolResult pool_volumes(const Tensor& x, const Window& window, const Pooling& how) {
  return as_one_op(how.is_max ? kMaxPool : kAvgPool, x, [&](const Tensor& x) {
    const auto& [depth, rows, columns] = window;
    // The planes join whichever axis they can without a copy.
    const bool joins_batch = has_channels_innermost(x);
    const Tensor source = joins_batch ? swapaxes(x, 1, 2) : x;
    const Tensor images = joins_batch ? flatten(source, 0, 1) : flatten(source, 1, 2);
    const int64_t area = checked_multiply(rows.output, columns.output);
    const MaxPoolResult planes =
        rearranged(pool_images(how.is_max ? images : widen_half(images), rows, columns, how),
                   [&](const Tensor& y) {
                     const Tensor apart = reshape_exactly(
                         y, {source.shape(0), source.shape(1), source.shape(2), area});
                     return joins_batch ? swapaxes(apart, 1, 2) : apart;
                   });
    MaxPoolResult result = pool_images(planes.values, depth, {.input = area, .output = area}, how);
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
    return rearranged(result, [&](const Tensor& y) { return reshape_exactly(y, shape); });
  });
}

// Paddle's rules for the options of a pool. Gives the window on `x`, which has its channels first.
Window place_window(std::string_view op, int axes, const Tensor& x, const PerAxis& kernel_size,
                    const PoolOptions& options, bool channels_last) {
  const ResolvedPadding padding = resolve_padding(op, options.padding, axes, channels_last);
  check(!options.ceil_mode || padding.algorithm != ResolvedPadding::Algorithm::kValid, op,
        "padding='VALID' does not go with ceil_mode=True");
  check_pool_rank(op, x, axes);
  // Images reach a kernel directly, and a dtype without one is NotFound, as in Paddle.
  if (axes != 2) check_pool_dtype(op, x);
  return make_window(op, x.shape(),
                     {.kernel = kernel_size,
                      .stride = options.stride.values.empty() ? kernel_size : options.stride,
                      .padding = padding.widths,
                      .same_padding = options.same_padding || padding.is_same(),
                      .ceil_mode = options.ceil_mode});
}

MaxPoolResult pool_with_options(std::string_view op, int axes, const Tensor& x,
                                const PerAxis& kernel_size, const PoolOptions& options,
                                const Pooling& how, std::optional<double> divisor_override = {}) {
  const bool channels_last = is_channels_last(op, options.data_format, formats_for(axes));
  const Tensor first = channels_last ? to_channels_first(x) : x;
  const Window window = place_window(op, axes, first, kernel_size, options, channels_last);
  MaxPoolResult result = pool(first, window, how);
  if (divisor_override) {
    check(*divisor_override != 0, op, "divisor_override must not be 0");
    double volume = 1;
    for (const WindowAxis& axis : window) volume *= static_cast<double>(axis.kernel);
    result.values = result.values * (volume / *divisor_override);
  }
  return channels_last ? rearranged(result, to_channels_last) : result;
}

const OpDef kLpPool = composite("lp_pool2d");

// The padding is written out, so that every mean has the same divisor.
Tensor window_sums(const Tensor& x, Window window) {
  Dims before(x.ndim(), 0);
  Dims after(x.ndim(), 0);
  double volume = 1;
  for (int i = 2; i < x.ndim(); ++i) {
    WindowAxis& axis = window[kWindowAxes - x.ndim() + i];
    if (axis.input == 0) continue;
    after[i] = overhang(axis);
    before[i] = std::exchange(axis.before, 0);
    axis.input += before[i] + after[i];
    volume *= static_cast<double>(axis.kernel);
  }
  const bool is_padded = std::ranges::max(before) > 0 || std::ranges::max(after) > 0;
  return pool(is_padded ? pad(x, before, after) : x, window, {}).values * volume;
}

Tensor lp_pool(std::string_view op, int axes, const Tensor& x, double p, const PerAxis& kernel_size,
               const PoolOptions& options) {
  check(p != 0, op, "norm_type must not be 0");
  if (p == HUGE_VAL) return pool_with_options(op, axes, x, kernel_size, options, kMaxima).values;
  const bool channels_last = is_channels_last(op, options.data_format, formats_for(axes));
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    const Window window = place_window(op, axes, x, kernel_size, options, channels_last);
    const auto body = [&](const Tensor& x) {
      if (p == 1) return window_sums(x, window);
      const Tensor sums = window_sums(pow(x, p), window);
      // The root's slope is infinite for a window of zeros, such as relu leaves.
      const Tensor is_zero = sums == 0;
      return where(is_zero, std::pow(0.0, 1 / p), pow(where(is_zero, 1, sums), 1 / p));
    };
    return computed_wide(kLpPool, body, x);
  });
}

template <int kAxes>
Tensor lp_pool_row(const Tensor& x, double p, const Dims& kernel_size, const Dims& stride,
                   const Literal& padding, bool ceil_mode, std::string_view data_format) {
  return lp_pool({}, kAxes, x, p, kernel_size,
                 {stride, read_padding(padding), ceil_mode, false, DataFormat(data_format)});
}

template <int kAxes>
Tensor unpadded_lp_pool_row(const Tensor& x, double p, const Dims& kernel_size, const Dims& stride,
                            bool ceil_mode) {
  return lp_pool({}, kAxes, x, p, kernel_size, {.stride = stride, .ceil_mode = ceil_mode});
}

template <int kAxes>
TensorOrTuple max_pool_row(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                           const Literal& padding, bool return_mask, bool ceil_mode,
                           std::string_view data_format) {
  return values_or_both(
      pool_with_options({}, kAxes, x, kernel_size,
                        {stride, read_padding(padding), ceil_mode, false, DataFormat(data_format)},
                        {.is_max = true, .with_mask = return_mask}));
}

template <auto kFunction>
Tensor avg_pool_row(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                    const Literal& padding, bool ceil_mode, bool exclusive,
                    std::optional<double> divisor_override, std::string_view data_format) {
  return kFunction(x, kernel_size,
                   {stride, read_padding(padding), ceil_mode, false, DataFormat(data_format)},
                   exclusive, divisor_override);
}

const Exports kExports{
    "nn.functional.pooling",
    {
        {"max_pool1d",
         +[](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Literal& padding,
             bool return_mask, bool ceil_mode) {
           return max_pool_row<1>(x, kernel_size, stride, padding, return_mask, ceil_mode, "NCL");
         },
         "x, kernel_size, stride=None, padding=0, return_mask=False, ceil_mode=False, name=None",
         kFunction, "`max_pool2d` for sequences, [batch, channels, length]."},
        {"max_pool2d", &max_pool_row<2>,
         "x, kernel_size, stride=None, padding=0, return_mask=False, ceil_mode=False, "
         "data_format='NCHW', name=None",
         kFunction,
         "The largest value in each window. NaN wins, and the first of a tie gets the gradient.\n\n"
         "`stride` defaults to `kernel_size`, and `padding` is spelled as in `conv2d`. "
         "`ceil_mode`\n"
         "keeps a last window that hangs over the edge. With `return_mask`, the result is a pair\n"
         "whose second member holds row * width + column of each maximum, as int32."},
        {"max_pool3d", &max_pool_row<3>,
         "x, kernel_size, stride=None, padding=0, return_mask=False, ceil_mode=False, "
         "data_format='NCDHW', name=None",
         kFunction,
         "`max_pool2d` for volumes. The mask counts a volume's elements in row-major order."},
        {"avg_pool1d",
         +[](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Literal& padding,
             bool exclusive, bool ceil_mode) {
           return avg_pool1d(x, kernel_size, {stride, read_padding(padding), ceil_mode}, exclusive);
         },
         "x, kernel_size, stride=None, padding=0, exclusive=True, ceil_mode=False, name=None",
         kFunction, "`avg_pool2d` for sequences, [batch, channels, length]."},
        {"avg_pool2d", &avg_pool_row<avg_pool2d>,
         "x, kernel_size, stride=None, padding=0, ceil_mode=False, exclusive=True, "
         "divisor_override=None, data_format='NCHW', name=None",
         kFunction,
         "The mean of each window, which is placed as in `max_pool2d`.\n\n"
         "`exclusive` leaves padding out of the divisor. Without it, as in Paddle, the padding "
         "after\n"
         "an axis counts as wide as that before it. `divisor_override` rescales each mean by the\n"
         "kernel's area over that number."},
        {"avg_pool3d", &avg_pool_row<avg_pool3d>,
         "x, kernel_size, stride=None, padding=0, ceil_mode=False, exclusive=True, "
         "divisor_override=None, data_format='NCDHW', name=None",
         kFunction, "`avg_pool2d` for volumes."},
        {"lp_pool1d", &lp_pool_row<1>,
         "x|input, norm_type, kernel_size, stride=None, padding=0, ceil_mode=False, "
         "data_format='NCL', name=None",
         kFunction, "`lp_pool2d` for sequences."},
        {"lp_pool2d", &lp_pool_row<2>,
         "x|input, norm_type, kernel_size, stride=None, padding=0, ceil_mode=False, "
         "data_format='NCHW', name=None",
         kFunction,
         "The sum of x ** norm_type over each window, to the power 1 / norm_type.\n\n"
         "Windows are placed as in `max_pool2d`, which an infinite `norm_type` gives."},
        {"unpadded_lp_pool1d",
         &unpadded_lp_pool_row<1>,
         "x|input, norm_type, kernel_size, stride=None, ceil_mode=False",
         kInternal,
         "lp_pool1d in PyTorch's order of arguments, which Paddle takes too.",
         {.overload_of = "lp_pool1d", .selected_by = "ceil_mode"}},
        {"unpadded_lp_pool2d",
         &unpadded_lp_pool_row<2>,
         "x|input, norm_type, kernel_size, stride=None, ceil_mode=False",
         kInternal,
         "lp_pool2d in PyTorch's order of arguments, which Paddle takes too.",
         {.overload_of = "lp_pool2d", .selected_by = "ceil_mode"}},
    }};

}  // namespace

void check_pool_rank(std::string_view op, const Tensor& x, int axes) {
  check(x.ndim() == axes + 2, op, "x {} must have {} axes: the batch, the channels and {} more",
        x.shape(), axes + 2, axes);
}

void check_pool_dtype(std::string_view op, const Tensor& x) {
  check_type(is_floating(x.dtype()), op, "needs floating-point numbers, not {}", x.dtype());
}

MaxPoolResult pool(const Tensor& x, const Window& window, const Pooling& how) {
  if (x.ndim() == 5) return pool_volumes(x, window, how);
  if (x.ndim() == 4) return pool_images(x, window[1], window[2], how);
  return rearranged(pool_images(unsqueeze(x, {2}), window[1], window[2], how),
                    [](const Tensor& y) { return squeeze(y, {2}); });
}

Tensor max_pool1d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options) {
  return pool_with_options("max_pool1d", 1, x, kernel_size, options, kMaxima).values;
}

Tensor max_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options) {
  return pool_with_options("max_pool2d", 2, x, kernel_size, options, kMaxima).values;
}

Tensor max_pool3d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options) {
  return pool_with_options("max_pool3d", 3, x, kernel_size, options, kMaxima).values;
}

MaxPoolResult max_pool1d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options) {
  return pool_with_options("max_pool1d", 1, x, kernel_size, options, kMaximaWithMask);
}

MaxPoolResult max_pool2d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options) {
  return pool_with_options("max_pool2d", 2, x, kernel_size, options, kMaximaWithMask);
}

MaxPoolResult max_pool3d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options) {
  return pool_with_options("max_pool3d", 3, x, kernel_size, options, kMaximaWithMask);
}

Tensor avg_pool1d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options,
                  bool exclusive, std::optional<double> divisor_override) {
  const Pooling means{.exclusive = exclusive};
  return pool_with_options("avg_pool1d", 1, x, kernel_size, options, means, divisor_override)
      .values;
}

Tensor avg_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options,
                  bool exclusive, std::optional<double> divisor_override) {
  const Pooling means{.exclusive = exclusive};
  return pool_with_options("avg_pool2d", 2, x, kernel_size, options, means, divisor_override)
      .values;
}

Tensor avg_pool3d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options,
                  bool exclusive, std::optional<double> divisor_override) {
  const Pooling means{.exclusive = exclusive};
  return pool_with_options("avg_pool3d", 3, x, kernel_size, options, means, divisor_override)
      .values;
}

Tensor lp_pool1d(const Tensor& x, double p, const PerAxis& kernel_size,
                 const PoolOptions& options) {
  return lp_pool("lp_pool1d", 1, x, p, kernel_size, options);
}

Tensor lp_pool2d(const Tensor& x, double p, const PerAxis& kernel_size,
                 const PoolOptions& options) {
  return lp_pool("lp_pool2d", 2, x, p, kernel_size, options);
}

}  // namespace oarlock
