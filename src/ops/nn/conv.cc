// Convolution and its two adjoints. Each is linear in both operands, and its gradients are the
// other two, so the three give derivatives of any order.
#include <algorithm>

#include "oarlock/ops/conv.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/nn/arguments.h"
#include "ops/nn/fused_conv.h"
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
    .samples = input(0),
    .amp = {AmpClass::kHalf, "conv2d conv3d depthwise_conv2d"},
    .saves = {input(1), input(0)},
    .vjp = conv_rule,
};

const OpDef kInputGradient{
    .name = "conv_input_grad",
    .infer = infer_input_gradient,
    .linear_in = kBilinear,
    .samples = input(0),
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

// A convolution or its transpose with an epilogue. Only passes make it.
const OpDef kFusedConv{
    .name = "fused_conv",
    .infer =
        [](OpCall& call) {
          call.attrs.as<FusedConvAttrs>().transposed != 0 ? infer_input_gradient(call)
                                                          : infer_conv(call);
        },
    .vjp = NoRule::kOutsideGraph,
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

// Paddle's rules for the options of a convolution or its transpose.
struct ResolvedConv {
  bool channels_last;
  WindowSettings window;
};

ResolvedConv resolve(std::string_view op, int axes, const Tensor& x, const Tensor& weight,
                     const ConvOptions& options) {
  const bool channels_last = is_channels_last(op, options.data_format, formats_for(axes));
  const ResolvedPadding padding = resolve_padding(op, options.padding, axes, channels_last);
  check(x.ndim() == axes + 2 && weight.ndim() == axes + 2, op,
        "x {} and weight {} must have {} axes", x.shape(), weight.shape(), axes + 2);
  return {channels_last,
          {.kernel = Dims(weight.shape().begin() + 2, weight.shape().end()),
           .stride = options.stride,
           .padding = padding.widths,
           .dilation = padding.is_same() ? PerAxis(1) : options.dilation,
           .same_padding = options.same_padding || padding.is_same()}};
}

Tensor conv(std::string_view op, int axes, const Tensor& x, const Tensor& weight,
            const Tensor& bias, const ConvOptions& options) {
  const ResolvedConv resolved = resolve(op, axes, x, weight, options);
  return with_channels_first(resolved.channels_last, x, [&](const Tensor& x) {
    const ConvAttrs attrs{make_window(op, x.shape(), resolved.window), options.groups};
    if (!bias.defined()) return convolve(x, weight, bias, attrs);
    if (bias.numel() != weight.shape(0) || (bias.dtype() != x.dtype() && !autocasts())) {
      return add_bias(op, convolve(x, weight, {}, attrs), bias);
    }
    return convolve(x, weight, bias.ndim() == 1 ? bias : flatten(bias), attrs);
  });
}

const OpDef kConvTranspose =
    composite("conv_transpose", {AmpClass::kHalf, "conv2d_transpose conv3d_transpose"});

Window transposed_window(std::string_view op, const Tensor& x, const Tensor& weight,
                         const ResolvedConv& resolved, const TransposedSize& size) {
  const Dims& output_padding = size.output_padding.values;
  const Dims& output_size = size.output_size.values;
  check(output_size.empty() || output_padding == Dims{0}, op,
        "give output_padding or output_size, not both");
  const Window window =
      make_transposed_window(op, x.shape(), resolved.window, output_padding, output_size);
  check(x.shape(1) == weight.shape(0), op, "x {} has {} channels, but weight {} takes {}",
        x.shape(), x.shape(1), weight.shape(), weight.shape(0));
  return window;
}

// The gradient by its input of a convolution whose result has the shape of `x`.
Tensor conv_transpose(std::string_view op, int axes, const Tensor& x, const Tensor& weight,
                      const Tensor& bias, const ConvOptions& options, const TransposedSize& size) {
  const ResolvedConv resolved = resolve(op, axes, x, weight, options);
  const auto body = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    const ConvAttrs attrs{transposed_window(op, x, weight, resolved, size), options.groups};
    Tensor y = input_gradient(x, weight, attrs);
    return bias.defined() ? add_bias(op, y, bias) : y;
  };
  return with_channels_first(resolved.channels_last, x, [&](const Tensor& x) {
    return as_one_op(kConvTranspose, x, weight, bias, body);
  });
}

template <auto kFunction>
Tensor conv_row(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                const Literal& padding, const Dims& dilation, int64_t groups,
                std::string_view data_format) {
  return kFunction(
      x, weight, bias,
      {stride, read_padding(padding), dilation, groups, false, DataFormat(data_format)});
}

template <auto kFunction>
Tensor transpose_row(const Tensor& x, const Tensor& weight, const Tensor& bias, const Dims& stride,
                     const Literal& padding, const Dims& output_padding, int64_t groups,
                     const Dims& dilation, const Dims& output_size, std::string_view data_format) {
  return kFunction(
      x, weight, bias,
      {stride, read_padding(padding), dilation, groups, false, DataFormat(data_format)},
      {output_padding, output_size});
}

// Only for images does Paddle put `dilation` before `groups`.
Tensor transpose2d_row(const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Dims& stride, const Literal& padding, const Dims& output_padding,
                       const Dims& dilation, int64_t groups, const Dims& output_size,
                       std::string_view data_format) {
  return transpose_row<conv2d_transpose>(x, weight, bias, stride, padding, output_padding, groups,
                                         dilation, output_size, data_format);
}

const Exports kExports{
    "nn.functional.conv",
    {
        {"conv1d",
         &conv_row<conv1d>,
         "x|input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, "
         "data_format='NCL', "
         "name=None",
         kFunction,
         "Slides `weight`, [out_channels, in_channels / groups, size], along sequences.\n\n"
         "`data_format` is 'NCL' or 'NLC'. The other arguments are as in `conv2d`.",
         {.also = ".conv1d"}},
        {"conv2d",
         &conv_row<conv2d>,
         "x|input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, "
         "data_format='NCHW', "
         "name=None",
         kFunction,
         "Slides `weight`, [out_channels, in_channels / groups, height, width], over images.\n\n"
         "`padding` adds zeros. It is one number, one for each spatial axis, [top, bottom, left,\n"
         "right], a pair for each axis of x, 'VALID' for none, or 'SAME' for ceil(size / stride)\n"
         "results. As in Paddle, 'SAME' also sets the dilation to 1.\n\n"
         "`data_format` is 'NCHW' or 'NHWC'.",
         {.also = ".conv2d"}},
        {"conv3d",
         &conv_row<conv3d>,
         "x|input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, "
         "data_format='NCDHW', "
         "name=None",
         kFunction,
         "`conv2d` for volumes. `data_format` is 'NCDHW' or 'NDHWC'.",
         {.also = ".conv3d"}},
        {"conv1d_transpose", &transpose_row<conv1d_transpose>,
         "x|input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1, "
         "output_size=None, data_format='NCL', name=None",
         kFunction, "`conv2d_transpose` for sequences. `data_format` is 'NCL' or 'NLC'."},
        {"conv2d_transpose", &transpose2d_row,
         "x|input, weight, bias=None, stride=1, padding=0, output_padding=0, dilation=1, groups=1, "
         "output_size=None, data_format='NCHW', name=None",
         kFunction,
         "The adjoint of `conv2d`, with `weight` as [in_channels, out_channels / groups, ...].\n\n"
         "Each pixel adds its multiple of the filters to the result, `stride` from the next, and\n"
         "`padding` is cut off the borders. `output_padding`, less than the stride, lengthens the\n"
         "end of each axis; `output_size` does the same by naming the lengths."},
        {"conv3d_transpose", &transpose_row<conv3d_transpose>,
         "x|input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1, "
         "output_size=None, data_format='NCDHW', name=None",
         kFunction, "`conv2d_transpose` for volumes. `data_format` is 'NCDHW' or 'NDHWC'."},
    }};

}  // namespace

Tensor try_fused_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvOptions& options, const TransposedSize* size,
                        const ConvEpilogue& epilogue) {
  const std::string_view op = size != nullptr ? "conv2d_transpose" : "conv2d";
  const ResolvedConv resolved = resolve(op, 2, x, weight, options);
  for (const Tensor* operand : {&x, &weight, &bias, &epilogue.residual}) {
    if (!operand->defined()) continue;
    if (operand->dtype() != kFloat32 || !operand->place().is_cpu() || wants_grad({*operand}))
      return {};
  }
  if (resolved.channels_last) return {};
  const Window window = size != nullptr ? transposed_window(op, x, weight, resolved, *size)
                                        : make_window(op, x.shape(), resolved.window);
  const int64_t channels =
      size != nullptr ? checked_multiply(weight.shape(1), options.groups) : weight.shape(0);
  const auto side = size != nullptr ? &WindowAxis::input : &WindowAxis::output;
  if ((bias.defined() && bias.shape() != Shape{channels}) ||
      (epilogue.residual.defined() &&
       epilogue.residual.shape() != window_shape(x.shape(0), channels, window, side, x.ndim()))) {
    return {};
  }
  const Tensor none;
  return apply(
      kFusedConv,
      {x, weight, bias, none, none, none, none, epilogue.residual,
       make_scalar(epilogue.first_number, kFloat32), make_scalar(epilogue.second_number, kFloat32)},
      FusedConvAttrs{{window, options.groups},
                     size != nullptr ? 1 : 0,
                     {0, epilogue.activation, epilogue.factor, epilogue.shift}});
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv2d", 2, x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return conv("conv3d", 3, x, weight, bias, options);
}

Tensor conv1d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvOptions& options, const TransposedSize& size) {
  return conv_transpose("conv1d_transpose", 1, x, weight, bias, options, size);
}

Tensor conv2d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvOptions& options, const TransposedSize& size) {
  return conv_transpose("conv2d_transpose", 2, x, weight, bias, options, size);
}

Tensor conv3d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvOptions& options, const TransposedSize& size) {
  return conv_transpose("conv3d_transpose", 3, x, weight, bias, options, size);
}

}  // namespace oarlock
