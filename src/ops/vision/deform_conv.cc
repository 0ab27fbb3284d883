// Deformable convolution: the taps are sampled into columns, which a matrix product then weighs.
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/vision/sampling.h"
#include "ops/autocast/one_op.h"
#include "ops/nn/window.h"
#include "ops/vision/operands.h"
#include "ops/vision/sample_points.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "deform_conv2d";
const OpDef kDeformConv = composite("deform_conv2d", {AmpClass::kFloat32, "deformable_conv"});

// Splits or joins the axes, reorders them, and splits or joins them again.
Tensor regrouped(const Tensor& x, const Shape& before, const Dims& order, const Shape& after) {
  return reshape_exactly(transpose(reshape_exactly(x, before), order), after);
}

// The (y, x) that each tap of each window would read without an offset, as [windows, taps, 2].
Tensor resting_points(const WindowAxis& rows, const WindowAxis& columns, DType dtype) {
  const auto along = [&](const WindowAxis& axis, const Shape& windows, const Shape& taps) {
    const Tensor starts = arange(axis.output) * axis.stride - axis.before;
    const Tensor positions = reshape_exactly(starts, windows) +
                             reshape_exactly(arange(axis.kernel) * axis.dilation, taps);
    return expand(positions.astype(dtype),
                  {rows.output, columns.output, rows.kernel, columns.kernel});
  };
  const Tensor y = along(rows, {rows.output, 1, 1, 1}, {rows.kernel, 1});
  const Tensor x = along(columns, {columns.output, 1, 1}, {columns.kernel});
  return reshape_exactly(stack({y, x}, -1),
                         {rows.output * columns.output, rows.kernel * columns.kernel, 2});
}

Tensor convolve(const Tensor& x, const Tensor& offset, const Tensor& weight, const Tensor& bias,
                const Tensor& mask, const DeformConvOptions& options) {
  check(x.ndim() == 4 && weight.ndim() == 4, kOp, "x {} and the weight {} must have 4 axes",
        x.shape(), weight.shape());
  const int64_t batch = x.shape(0);
  const int64_t channels = x.shape(1);
  const int64_t filters = weight.shape(0);
  const int64_t groups = options.groups;
  const int64_t parts = options.deformable_groups;
  check(groups > 0 && filters % groups == 0 && channels % groups == 0 &&
            channels / groups == weight.shape(1),
        kOp, "x {} and the weight {} do not fit groups={}", x.shape(), weight.shape(), groups);
  check(parts > 0 && channels % parts == 0, kOp, "deformable_groups={} must divide {} channels",
        parts, channels);
  const Window window = make_window(
      kOp, x.shape(),
      {{weight.shape(2), weight.shape(3)}, options.stride, options.padding, options.dilation});
  const int64_t height = window[1].output;
  const int64_t width = window[2].output;
  const int64_t taps = weight.shape(2) * weight.shape(3);
  const int64_t fields = checked_multiply(parts, taps, kOp);
  const auto checked = [&](const Tensor& operand, std::string_view name, const Shape& shape,
                           std::string_view spelled) {
    check_shape(operand, kOp, name, shape, spelled);
    check_same_precision(operand, kOp, name, x);
    return without_halves(operand);
  };
  const Tensor moves =
      checked(offset, "offset", {batch, checked_multiply(2, fields, kOp), height, width},
              "[images, 2 * deformable_groups * taps, height, width]");
  check_same_precision(weight, kOp, "weight", x);

  // Each deformable group is sampled as an image of its own.
  const int64_t images = checked_multiply(batch, parts, kOp);
  const int64_t windows = height * width;
  const int64_t depth = channels / parts;
  const Tensor points =
      transpose(reshape_exactly(moves, {images, taps, 2, windows}), {0, 3, 1, 2}) +
      resting_points(window[1], window[2], moves.dtype());
  Tensor gains;
  if (mask.defined()) {
    gains = checked(mask, "mask", {batch, fields, height, width},
                    "[images, deformable_groups * taps, height, width]");
    gains = transpose(reshape_exactly(gains, {images, taps, windows}), {0, 2, 1});
  }
  const Tensor sampled =
      sample_points(reshape_exactly(without_halves(x), {images, depth, x.shape(2), x.shape(3)}),
                    points, gains, {});

  // With one group of each kind, these are views.
  const int64_t rows = batch * windows;
  const int64_t inputs = weight.shape(1);
  const Tensor by_channel = regrouped(sampled, {batch, parts, depth, windows, taps},
                                      {0, 3, 4, 1, 2}, {rows, taps, groups, inputs});
  const Tensor columns =
      reshape_exactly(transpose(by_channel, {2, 0, 1, 3}), {groups, rows, taps * inputs});
  const Tensor matrices =
      regrouped(without_halves(weight), {groups, filters / groups, inputs, taps}, {0, 1, 3, 2},
                {groups, filters / groups, taps * inputs});
  Tensor y = reshape_exactly(transpose(matmul(columns, matrices, false, true), {1, 0, 2}),
                             {batch, height, width, filters});
  if (bias.defined()) y = y + checked(bias, "bias", {filters}, "[filters]");
  return transpose(y.astype(x.dtype()), {0, 3, 1, 2});
}

const Exports kExports{
    "vision.ops",
    {
        {"deform_conv2d",
         +[](const Tensor& x, const Tensor& offset, const Tensor& weight, const Tensor& bias,
             const Dims& stride, const Dims& padding, const Dims& dilation,
             int64_t deformable_groups, int64_t groups, const Tensor& mask) {
           return deform_conv2d(x, offset, weight, bias, mask,
                                {stride, padding, dilation, deformable_groups, groups});
         },
         "x, offset, weight, bias=None, stride=1, padding=0, dilation=1, deformable_groups=1, "
         "groups=1, mask=None, name=None",
         kFunction,
         "A convolution whose taps are moved by `offset`, and scaled by `mask`.\n\n"
         "For each pixel of the result, `offset` has a pair of channels (y, x) for each tap of "
         "each deformable group, and `mask` has one."},
    }};

}  // namespace

Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& weight,
                     const Tensor& bias, const Tensor& mask, const DeformConvOptions& options) {
  return as_one_op(kDeformConv, x, offset, weight, bias, mask, [&](const auto&... operands) {
    return as_result(convolve(operands..., options));
  });
}

}  // namespace oarlock
