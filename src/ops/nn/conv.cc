// Convolution and its two adjoints. Each is linear in both operands, and its gradients are the
// other two, so the three give derivatives of any order.
#include <algorithm>

#include "oarlock/ops/conv.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/shape/axes.h"
#include "oarlock/ops/shape/reshape.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, Attrs attrs);
Tensor input_gradient(const Tensor& g, const Tensor& weight, Attrs attrs);
Tensor weight_gradient(const Tensor& x, const Tensor& g, Attrs attrs);

const ConvAttrs& check_operands(const OpCall& call, int64_t WindowAxis::*first_size,
                                int64_t WindowAxis::*second_size) {
  const auto& attrs = call.attrs.as<ConvAttrs>();
  check(attrs.groups > 0, {}, "groups must be positive, got {}", attrs.groups);
  check_window_operand(call.in(0), attrs.window, first_size);
  check_window_operand(call.in(1), attrs.window, second_size);
  for (int i = 1; i < call.inputs.size(); ++i) {
    if (!call.in(i).defined()) continue;
    check(call.in(i).dtype() == call.in(0).dtype(), {},
          "the operands must have one dtype, got {} and {}", call.in(0).dtype(),
          call.in(i).dtype());
  }
  return attrs;
}

void add_channels_last_output(OpCall& call, int64_t channels, int64_t WindowAxis::*size) {
  const Tensor& x = call.in(0);
  const Window& window = call.attrs.as<ConvAttrs>().window;
  const Shape shape = window_shape(x.shape(0), channels, window, size, x.ndim());
  call.add_output(shape, dense_strides(shape, true), x.dtype());
}

void infer_conv(OpCall& call) {
  const int64_t groups = check_operands(call, &WindowAxis::input, &WindowAxis::kernel).groups;
  const Shape& x = call.in(0).shape();
  const Shape& weight = call.in(1).shape();
  const Tensor& bias = call.in(2);
  check(x[1] == checked_multiply(weight[1], groups), {},
        "x {} has {} channels, but weight {} with groups={} takes {}", x, x[1], weight, groups,
        checked_multiply(weight[1], groups));
  check(weight[0] % groups == 0, {}, "the {} filters of weight {} do not split into {} groups",
        weight[0], weight, groups);
  if (bias.defined()) {
    check(bias.shape() == Shape{weight[0]}, {}, "bias {} does not fit weight {}", bias.shape(),
          weight);
  }
  add_channels_last_output(call, weight[0], &WindowAxis::output);
}

void infer_input_gradient(OpCall& call) {
  const int64_t groups = check_operands(call, &WindowAxis::output, &WindowAxis::kernel).groups;
  const Shape& g = call.in(0).shape();
  const Shape& weight = call.in(1).shape();
  check(g[1] == weight[0] && g[1] % groups == 0, {}, "{} does not fit weight {} with groups={}", g,
        weight, groups);
  add_channels_last_output(call, checked_multiply(weight[1], groups), &WindowAxis::input);
}

void infer_weight_gradient(OpCall& call) {
  const auto& [window, groups] = check_operands(call, &WindowAxis::input, &WindowAxis::output);
  const Shape& x = call.in(0).shape();
  const Shape& g = call.in(1).shape();
  check(x[0] == g[0] && x[1] % groups == 0 && g[1] % groups == 0, {},
        "{} does not fit x {} with groups={}", g, x, groups);
  call.add_output(window_shape(g[1], x[1] / groups, window, &WindowAxis::kernel, x.size()),
                  call.in(0).dtype());
}

void conv_rule(Vjp& c) {
  if (c.needs(0)) c.set(0, input_gradient(c.g(), c.in(1), c.attrs));
  if (c.needs(1)) c.set(1, weight_gradient(c.in(0), c.g(), c.attrs));
  if (c.needs(2)) c.set(2, sum(c.g(), axes_beside_channels(c.g().ndim())));
}

void input_gradient_rule(Vjp& c) {
  if (c.needs(0)) c.set(0, convolve(c.g(), c.in(1), {}, c.attrs));
  if (c.needs(1)) c.set(1, weight_gradient(c.g(), c.in(0), c.attrs));
}

void weight_gradient_rule(Vjp& c) {
  if (c.needs(0)) c.set(0, input_gradient(c.in(1), c.g(), c.attrs));
  if (c.needs(1)) c.set(1, convolve(c.in(0), c.g(), {}, c.attrs));
}

const OpDef kConv{
    .name = "conv",
    .infer = infer_conv,
    .linear_in = {input(0) | input(2), input(1) | input(2)},
    .amp = {AmpClass::kHalf, "conv2d conv3d depthwise_conv2d"},
    .saves = {input(1), input(0)},
    .vjp = conv_rule,
};

const OpDef kInputGradient{
    .name = "conv_input_grad",
    .infer = infer_input_gradient,
    .linear_in = kBilinear,
    .saves = {input(1), input(0)},
    .vjp = input_gradient_rule,
};

const OpDef kWeightGradient{
    .name = "conv_weight_grad",
    .infer = infer_weight_gradient,
    .linear_in = kBilinear,
    .saves = {input(1), input(0)},
    .vjp = weight_gradient_rule,
};

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, Attrs attrs) {
  return apply(kConv, {x, weight, bias}, attrs);
}
Tensor input_gradient(const Tensor& g, const Tensor& weight, Attrs attrs) {
  return apply(kInputGradient, {g, weight}, attrs);
}
Tensor weight_gradient(const Tensor& x, const Tensor& g, Attrs attrs) {
  return apply(kWeightGradient, {x, g}, attrs);
}

// A bias for each channel or one for all, whose dtype promotes as in any sum.
Tensor add_bias(std::string_view op, const Tensor& y, const Tensor& bias) {
  check(bias.numel() == y.shape(1) || bias.numel() == 1, op, "bias {} does not fit {} channels",
        bias.shape(), y.shape(1));
  return y + unsqueeze(flatten(bias), Dims(y.ndim() - 2, -1));
}

Tensor conv(std::string_view op, int rank, const Tensor& x, const Tensor& weight,
            const Tensor& bias, const ConvOptions& options) {
  check(x.ndim() == rank && weight.ndim() == rank, op, "x {} and weight {} must have {} axes",
        x.shape(), weight.shape(), rank);
  const WindowSettings settings{Dims(weight.shape().begin() + 2, weight.shape().end()),
                                options.stride, options.padding, options.dilation,
                                options.same_padding};
  const ConvAttrs attrs{make_window(op, x.shape(), settings), options.groups};
  if (!bias.defined()) return convolve(x, weight, bias, attrs);
  if (bias.numel() != weight.shape(0) || (bias.dtype() != x.dtype() && !autocasts())) {
    return add_bias(op, convolve(x, weight, {}, attrs), bias);
  }
  return convolve(x, weight, bias.ndim() == 1 ? bias : flatten(bias), attrs);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv3d", 5, x, weight, bias, options);
}

const OpDef kConvTranspose =
    composite("conv_transpose", {AmpClass::kHalf, "conv2d_transpose conv3d_transpose"});

// The gradient by its input of a convolution whose result has the shape of `x`. With a stride,
// inputs of several sizes give that shape; `output_padding` or `output_size` picks one.
Tensor conv_transpose(const Tensor& x, const Tensor& weight, int64_t axes, const Tensor& bias,
                      const Dims& stride, const Dims& padding, bool same_padding,
                      const Dims& dilation, int64_t groups, const Dims& output_padding,
                      const Dims& output_size) {
  const auto body = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    check(axes >= 1 && axes <= kWindowAxes && x.ndim() == axes + 2 && weight.ndim() == x.ndim(), {},
          "x {} and weight {} must have {} spatial axes", x.shape(), weight.shape(), axes);
    const int count = x.ndim() - 2;
    const int ends = padding.size() == 2 * count ? 2 : 1;
    const Dims kernel = expand_setting(
        {}, "kernel size", Dims(weight.shape().begin() + 2, weight.shape().end()), count, 1);
    const Dims steps = expand_setting({}, "stride", stride, count, 1);
    const Dims gaps = expand_setting({}, "dilation", dilation, count, 1);
    const Dims cut = expand_setting({}, "padding", padding, ends * count, 0);
    const Dims extra = expand_setting({}, "output_padding", output_padding, count, 0);
    const Dims wanted =
        output_size.empty() ? Dims() : expand_setting({}, "output_size", output_size, count, 1);
    ConvAttrs attrs{.groups = groups};
    for (int64_t i = 0; i < count; ++i) {
      WindowAxis& axis = attrs.window[kWindowAxes - count + i];
      axis = {0, x.shape(2 + i), kernel[i], steps[i], gaps[i], cut[ends * i]};
      check(axis.output > 0 && axis.output <= INT32_MAX, {}, "x {} has a spatial axis of length {}",
            x.shape(), axis.output);
      int64_t both_ends = axis.before + cut[ends * i + ends - 1];
      if (same_padding) {
        // Paddle cuts off what a convolution of x itself would add.
        both_ends =
            std::max<int64_t>(axis.span(ceil_div(axis.output, axis.stride)) - axis.output, 0);
        axis.before = both_ends / 2;
      }
      const int64_t least = axis.span(axis.output) - both_ends;
      axis.input = wanted.empty() ? least + extra[i] : wanted[i];
      check(axis.input > 0, {}, "the padding {} leaves no result for x {}", padding, x.shape());
      check(axis.input >= least && axis.input - least < axis.stride, {},
            "{} gives spatial axis {} the length {}, but a stride of {} allows only {} to {}",
            wanted.empty() ? "output_padding" : "output_size", i, axis.input, axis.stride, least,
            least + axis.stride - 1);
    }
    check(x.shape(1) == weight.shape(0), {}, "x {} has {} channels, but weight {} takes {}",
          x.shape(), x.shape(1), weight.shape(), weight.shape(0));
    Tensor y = input_gradient(x, weight, attrs);
    return bias.defined() ? add_bias("conv_transpose", y, bias) : y;
  };
  return as_one_op(kConvTranspose, x, weight, bias, body);
}

template <auto kFunction>
Tensor with_flat_options(const Tensor& x, const Tensor& weight, const Tensor& bias,
                         const Dims& stride, const Dims& padding, bool same_padding,
                         const Dims& dilation, int64_t groups) {
  return kFunction(x, weight, bias, {stride, padding, dilation, groups, same_padding});
}

constexpr const char* kParameters =
    "x, weight, bias=None, stride=1, padding=0, same_padding=False, dilation=1, groups=1";
const Exports kExports{
    {"conv1d", &with_flat_options<conv1d>, kParameters, kInternal, "Convolves [N, C, L]."},
    {"conv2d", &with_flat_options<conv2d>, kParameters, kInternal, "Convolves [N, C, H, W]."},
    {"conv3d", &with_flat_options<conv3d>, kParameters, kInternal, "Convolves [N, C, D, H, W]."},
    {"conv_transpose", &conv_transpose,
     "x, weight, axes, bias=None, stride=1, padding=0, same_padding=False, dilation=1, groups=1, "
     "output_padding=0, output_size=None",
     kInternal, "The transposed convolution of [N, C, ...], over 1 to 3 spatial axes."},
};

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv1d", 3, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv2d", 4, x, weight, bias, options);
}

}  // namespace oarlock
