#include "oarlock/ops/dropout.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/random.h"
#include "op/attrs/random.h"
#include "ops/elementwise/infer.h"
#include "ops/nn/arguments.h"
#include "ops/nn/widened.h"
#include "ops/random/generator.h"

namespace oarlock {
namespace {

// From g, the mask of survivors, and their scale, which is a number.
const OpDef kDropoutGrad{
    .name = "dropout_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .saves = {input(1) | input(2)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kDropoutGrad, {c.g(), c.in(1), c.in(2)}));
        },
};

void infer_dropout(OpCall& call) {
  const Shape& shape = call.in(0).shape();
  call.add_output(shape, call.in(0).dtype());
  call.add_output(call.attrs.as<DropoutAttrs>().with_mask != 0 ? make_meta(shape, kBool)
                                                               : Tensor());
}

const OpDef kDropout{
    .name = "dropout",
    .infer = infer_dropout,
    .linear_in = {input(0)},
    .tags = kRandom,
    .first_auxiliary_output = 1,
    .saves = {output(1)},
    .vjp =
        [](Vjp& c) {
          const Tensor g = c.g();
          const OperandPair scale(g, c.attrs.as<DropoutAttrs>().scale);
          c.set(0, apply(kDropoutGrad, {g, c.out(1), scale.y()}));
        },
};

Tensor drop_channels(std::string_view op, int axes, const Tensor& x, double p, bool training,
                     const DataFormat& data_format) {
  const bool channels_last = is_channels_last(op, data_format, formats_for(axes));
  check(x.ndim() == axes + 2, op, "x {} must have {} axes", x.shape(), axes + 2);
  return dropout(x, p, {.training = training, .axes = {0, channels_last ? axes + 1 : 1}});
}

const OpDef kAlphaDropout = composite("alpha_dropout");
const OpDef kRrelu = composite("rrelu");

// Draws differ along the first `axes` axes.
Tensor drop_to_saturation(std::string_view op, int axes, const Tensor& x, double p, bool training) {
  check(p >= 0 && p <= 1, op, "p must be between 0 and 1, got {}", p);
  if (!training || p == 0) return x;
  check_floating(x, op);
  const auto body = [&](const Tensor& x) {
    constexpr double kSaturation = -1.7580993408473766;  // The limit of selu.
    const double factor = p < 1 ? 1 / std::sqrt((1 - p) * (1 + p * kSaturation * kSaturation)) : 0;
    Shape draws = x.shape();
    std::fill(draws.begin() + axes, draws.end(), 1);
    const Tensor is_kept = rand(draws, kFloat32).to(x.place()) >= p;
    return scale(where(is_kept, x, kSaturation), factor, -factor * p * kSaturation);
  };
  return computed_wide(kAlphaDropout, body, x);
}

}  // namespace

Tensor dropout(const Tensor& x, double p, const DropoutOptions& options) {
  check(p >= 0 && p <= 1, "dropout", "p must be between 0 and 1, got {}", p);
  if (p == 0) return x;
  check_type(is_floating(x.dtype()), "dropout", "needs a floating tensor, got {}", x.dtype());
  const uint32_t drawn_axes = axis_mask(options.axes, x.ndim(), "dropout");
  if (!options.training) return options.upscale_in_train ? x : x * (1 - p);

  const double factor = options.upscale_in_train ? 1 / (1 - p) : 1;
  const DropoutAttrs attrs{p, p < 1 ? factor : 0,
                           options.axes.empty() && may_be_differentiated({x})};
  if (options.axes.empty()) return apply(kDropout, {x, next_random_stream()}, attrs);
  Shape mask_shape = x.shape();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(drawn_axes, axis)) mask_shape[axis] = 1;
  }
  const Tensor all_kept = ones(mask_shape, x.dtype()).to(x.place());
  return x * apply(kDropout, {all_kept, next_random_stream()}, attrs);
}

Tensor dropout2d(const Tensor& x, double p, bool training, const DataFormat& data_format) {
  return drop_channels("dropout2d", 2, x, p, training, data_format);
}

Tensor dropout3d(const Tensor& x, double p, bool training, const DataFormat& data_format) {
  return drop_channels("dropout3d", 3, x, p, training, data_format);
}

Tensor dropout1d(const Tensor& x, double p, bool training) {
  check(x.ndim() == 2 || x.ndim() == 3, "dropout1d", "x {} must have 2 or 3 axes", x.shape());
  if (!training && p >= 0 && p <= 1) return x;
  return dropout(x, p, {.training = training, .axes = x.ndim() == 2 ? Dims{0} : Dims{0, 1}});
}

Tensor alpha_dropout(const Tensor& x, double p, bool training) {
  return drop_to_saturation("alpha_dropout", x.ndim(), x, p, training);
}

Tensor feature_alpha_dropout(const Tensor& x, double p, bool training) {
  check(x.ndim() >= 2, "feature_alpha_dropout", "x {} must have at least 2 axes", x.shape());
  return drop_to_saturation("feature_alpha_dropout", 2, x, p, training);
}

Tensor rrelu(const Tensor& x, double lower, double upper, bool training) {
  check(lower >= 0 && lower <= upper && upper <= 1, "rrelu",
        "needs 0 <= lower <= upper <= 1, got {} and {}", lower, upper);
  const auto body = [&](const Tensor& x) {
    if (!training || lower == upper) return leaky_relu(x, (lower + upper) / 2);
    return x * where(x >= 0, 1, uniform(x.shape(), lower, upper, x.dtype()).to(x.place()));
  };
  return computed_wide(kRrelu, body, x);
}

namespace {

Tensor dropout_by_mode(const Tensor& x, double p, const Dims& axes, bool training, bool inplace,
                       std::string_view mode) {
  check(mode == "upscale_in_train" || mode == "downscale_in_infer", "dropout",
        "mode must be 'upscale_in_train' or 'downscale_in_infer', got '{}'", mode);
  const Tensor result = dropout(x, p, {training, axes, mode == "upscale_in_train"});
  if (!result.is_same(x)) return inplace ? x.copy_(result) : result;
  // Paddle copies in just these cases, and programs go on to write to the result.
  return inplace || p == 0 || !axes.empty() ? x : clone(x);
}

template <auto kFunction>
Tensor channel_dropout_row(const Tensor& x, double p, bool training, std::string_view data_format) {
  return kFunction(x, p, training, DataFormat(data_format));
}

const Exports kExports{
    "nn.functional.common",
    {
        {"dropout", &dropout_by_mode,
         "x|input, p=0.5, axis|dim=None, training=True, inplace=False, mode='upscale_in_train', "
         "name=None",
         kFunction,
         "Zeroes each element with probability `p`, if `training`.\n\n"
         "With `axis`, draws differ only along those axes. The mode 'upscale_in_train' divides the "
         "survivors by 1 - p; 'downscale_in_infer' instead multiplies by 1 - p when not training."},
        {"dropout2d", &channel_dropout_row<dropout2d>,
         "x, p=0.5, training=True, data_format='NCHW', name=None", kFunction,
         "Zeroes each channel of each image with probability `p`, and scales the others up."},
        {"dropout3d", &channel_dropout_row<dropout3d>,
         "x, p=0.5, training=True, data_format='NCDHW', name=None", kFunction,
         "As `dropout2d`, for volumes."},
        {"dropout1d",
         +[](const Tensor& x, double p, bool training, bool inplace) {
           const Tensor result = dropout1d(x, p, training);
           return inplace && !result.is_same(x) ? x.copy_(result) : result;
         },
         "input, p=0.5, training=True, inplace=False", kFunction,
         "As `dropout2d`, for sequences: [batch, channels, length], with or without the batch."},
        {"alpha_dropout", &alpha_dropout, "x|input, p=0.5, training=True, name=None", kFunction,
         "Dropout for `selu` networks, which keeps a mean of 0 and a variance of 1.\n\n"
         "A dropped element takes the lowest value of `selu`, and then all are scaled and "
         "shifted."},
        {"feature_alpha_dropout", &feature_alpha_dropout,
         "x|input, p=0.5, training=True, name=None", kFunction,
         "`alpha_dropout` of whole channels of [batch, channels, ...]."},
    },
};

const Exports kActivationExports{
    "nn.functional.activation",
    {
        {"rrelu", &rrelu,
         "x|input, lower=0.125, upper=0.3333333333333333, training=True, name=None", kFunction,
         "`leaky_relu` with slopes drawn from [lower, upper), or their mean if not `training`."},
    },
};

}  // namespace
}  // namespace oarlock
