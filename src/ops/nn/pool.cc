// Pooling. Averaging is linear, and so is picking the maxima once their positions are known, so
// each forms with its adjoint a pair that gives derivatives of any order.
#include "oarlock/ops/pool.h"
#include "oarlock/ops/per_axis.h"
#include "ops/common.h"
#include "ops/nn/window.h"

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
    .amp = {.aliases = "pool2d"},
    .vjp = [](Vjp& c) { c.set(0, apply(kAvgPoolGrad, {c.g()}, c.attrs)); },
};

const OpDef kAvgPoolGrad{
    .name = "avg_pool2d_grad",
    .infer = infer_unpooled,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, apply(kAvgPool, {c.g()}, c.attrs)); },
};

extern const OpDef kMaxPoolGrad;
const OpDef kMaxPool{
    .name = "max_pool2d",
    .infer = infer_max_pool,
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
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kMaxPoolPick, {c.g(), c.in(1)}, c.attrs));
        },
};

Window pool_window(const OpDef& op, const Tensor& x, const PerAxis& kernel_size,
                   const PoolOptions& options) {
  check(x.ndim() == kRank, op.name, "x {} must have {} axes", x.shape(), kRank);
  return make_window(op.name, x.shape(),
                     {.kernel = kernel_size,
                      .stride = options.stride.values.empty() ? kernel_size : options.stride,
                      .padding = options.padding,
                      .same_padding = options.same_padding,
                      .ceil_mode = options.ceil_mode});
}

Tensors max_pool(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options,
                 bool with_mask) {
  const PoolAttrs attrs{.window = pool_window(kMaxPool, x, kernel_size, options),
                        .channels_last = has_channels_innermost(x),
                        .with_mask = with_mask || may_be_differentiated({x})};
  return apply_all(kMaxPool, {x}, attrs);
}

std::vector<Tensor> exported_max_pool(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                                      const Dims& padding, bool same_padding, bool ceil_mode,
                                      bool return_mask) {
  const Tensors results =
      max_pool(x, kernel_size, {stride, padding, ceil_mode, same_padding}, return_mask);
  return {results.begin(), results.begin() + (return_mask ? 2 : 1)};
}

Tensor exported_avg_pool(const Tensor& x, const Dims& kernel_size, const Dims& stride,
                         const Dims& padding, bool same_padding, bool ceil_mode, bool exclusive,
                         std::optional<double> divisor_override) {
  return avg_pool2d(x, kernel_size, {stride, padding, ceil_mode, same_padding}, exclusive,
                    divisor_override);
}

const Exports kExports{
    {"max_pool2d", &exported_max_pool,
     "x, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, "
     "return_mask=False",
     kInternal, "The maxima of the windows of [N, C, H, W], then their positions if asked for."},
    {"avg_pool2d", &exported_avg_pool,
     "x, kernel_size, stride=None, padding=0, same_padding=False, ceil_mode=False, exclusive=True, "
     "divisor_override=None",
     kInternal, "The means of the windows of [N, C, H, W]."},
};

}  // namespace

Tensor max_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options) {
  return max_pool(x, kernel_size, options, false)[0];
}

MaxPoolResult max_pool2d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options) {
  const Tensors results = max_pool(x, kernel_size, options, true);
  return {results[0], results[1]};
}

Tensor avg_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options,
                  bool exclusive, std::optional<double> divisor_override) {
  const PoolAttrs attrs{.window = pool_window(kAvgPool, x, kernel_size, options),
                        .channels_last = has_channels_innermost(x),
                        .exclusive = exclusive};
  if (!divisor_override) return apply(kAvgPool, {x}, attrs);
  check(*divisor_override != 0, kAvgPool.name, "divisor_override must not be 0");
  const auto area = static_cast<double>(attrs.window[1].kernel * attrs.window[2].kernel);
  return apply(kAvgPool, {x}, attrs) * (area / *divisor_override);
}

}  // namespace oarlock
