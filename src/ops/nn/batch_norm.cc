// Batch normalisation. One op measures the batch, and another normalises by given statistics.
#include "op/attrs/batch_norm.h"

#include "oarlock/ops/batch_norm.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/nn/arguments.h"
#include "ops/nn/batch_norm.h"
#include "ops/nn/window.h"

namespace oarlock {
namespace {

// The operands of batch_norm. batch_norm_grad takes the incoming gradient in place of the bias.
enum Input : uint8_t { kX, kWeight, kBias, kMean, kVariance };

constexpr const char* kName = "batch_norm";

DType statistics_dtype(const Tensor& x) { return is_half(x.dtype()) ? kFloat32 : x.dtype(); }

void check_per_channel(std::string_view name, const Tensor& operand, const Tensor& x) {
  check(x.ndim() >= 2, kName, "x {} must have a batch axis and a channel axis", x.shape());
  check(operand.shape() == Shape{x.shape(1)}, kName, "{} {} does not fit the {} channels of x {}",
        name, operand.shape(), x.shape(1), x.shape());
  check(operand.dtype() == x.dtype() || operand.dtype() == statistics_dtype(x), kName,
        "{} is {}, but x is {}", name, operand.dtype(), x.dtype());
}

void add_per_channel_outputs(OpCall& call) {
  const Tensor& x = call.in(kX);
  call.set_kernel_dtype(x.dtype());
  for (int i = 0; i < 2; ++i) call.add_output({x.shape(1)}, statistics_dtype(x));
}

void add_output_like_x(OpCall& call) {
  const Tensor& x = call.in(kX);
  call.add_output(x.shape(), dense_strides(x.shape(), has_channels_innermost(x)), x.dtype());
}

void infer_batch_norm(OpCall& call) {
  check_batch_norm(call.in(kX), call.in(kMean), call.in(kVariance), call.in(kWeight),
                   call.in(kBias), call.attrs.as<BatchNormAttrs>().epsilon);
  add_output_like_x(call);
}

// Each channel's mean and biased variance.
const OpDef kMoments{
    .name = "batch_norm_moments",
    .infer = add_per_channel_outputs,
    .vjp = NoRule::kOutsideGraph,
};

void infer_gradients(OpCall& call) {
  add_output_like_x(call);
  add_per_channel_outputs(call);
}

// Only passes make these two: batch norm as the start of an epilogue, and its gradient with that of
// an activation, which takes the bias last.
const OpDef kFusedBatchNorm{
    .name = "fused_batch_norm",
    .infer = add_output_like_x,
    .vjp = NoRule::kOutsideGraph,
};
const OpDef kFusedBatchNormGrad{
    .name = "fused_batch_norm_grad",
    .infer = infer_gradients,
    .vjp = NoRule::kOutsideGraph,
};

// The gradients of x, the weight and the bias.
const OpDef kBatchNormGrad{
    .name = "batch_norm_grad",
    .infer = infer_gradients,
    .linear_in = {input(2)},
    .vjp = NoRule::kFirstOrderOnly,
};

Tensors differentiable_gradients(const Vjp& c) {
  const auto& attrs = c.attrs.as<BatchNormAttrs>();
  const DType dtype = statistics_dtype(c.g());
  const Tensor x = cast(c.in(kX), dtype);
  const Tensor g = cast(c.g(), dtype);
  const Dims axes = axes_beside_channels(x.ndim());
  Shape column(x.ndim(), 1);
  column[1] = x.shape(1);
  const auto operand = [&](int i) { return reshape_exactly(cast(c.in(i), dtype), column); };
  const auto average = [&](const Tensor& values) { return mean(values, axes, true); };

  const bool from_batch = attrs.from_batch != 0;
  const Tensor centred = x - (from_batch ? average(x) : operand(kMean));
  const Tensor variance = from_batch ? average(square(centred)) : operand(kVariance);
  const Tensor inverse_deviation = rsqrt(variance + attrs.epsilon);
  const Tensor normalised = centred * inverse_deviation;
  const Tensor aligned = g * normalised;
  Tensor x_grad = from_batch ? g - average(g) - normalised * average(aligned) : g;
  x_grad = x_grad * inverse_deviation;
  if (c.in(kWeight).defined()) x_grad = x_grad * operand(kWeight);
  return {x_grad, sum(aligned, axes), sum(g, axes)};
}

void batch_norm_rule(Vjp& c) {
  // The fused op sums over all samples, so vmap could only loop over it.
  Tensors gradients =
      !c.may_fuse() || is_transformed()
          ? differentiable_gradients(c)
          : apply_all(kBatchNormGrad,
                      {c.in(kX), c.in(kWeight), c.g(), c.in(kMean), c.in(kVariance)}, c.attrs);
  for (const int i : {kX, kWeight, kBias}) {
    if (c.needs(i)) c.set(i, std::move(gradients[i]));
  }
}

constexpr ValueSet kSaved = input(kX) | input(kWeight) | input(kMean) | input(kVariance);
const OpDef kBatchNorm{
    .name = "batch_norm",
    .infer = infer_batch_norm,
    .saves = {kSaved, kSaved, kSaved},
    .vjp = batch_norm_rule,
};

// A copy of x, through which the weight and the bias get gradients of zero, so that an optimizer
// still applies its decay and momentum to them.
Tensor pass_through(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor never = zeros(x.shape(), kBool).to(x.place());
  Tensor y = clone(x);
  for (const Tensor& operand : {weight, bias}) {
    if (!operand.defined()) continue;
    y = where(never, reshape_exactly(cast(operand, x.dtype()), x.shape()), y);
  }
  return y;
}

Tensor normalize_channels(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                          const Tensor& weight, const Tensor& bias,
                          const BatchNormOptions& options) {
  if (!options.training || x.numel() == 0) {
    // Copies, so that a training step may update the statistics before this call's backward pass.
    const Tensor mean = clone(make_alias(running_mean));
    const Tensor variance = clone(make_alias(running_var));
    return apply(kBatchNorm, {x, weight, bias, mean, variance}, BatchNormAttrs{options.epsilon, 0});
  }
  check_batch_norm(x, running_mean, running_var, weight, bias, options.epsilon);
  // A lone value has no spread. Paddle lets it through, and keeps the statistics.
  if (x.numel() == x.shape(1)) return pass_through(x, weight, bias);
  const Tensors moments = apply_all(kMoments, {make_alias(x)});
  Tensor y = apply(kBatchNorm, {x, weight, bias, moments[0], moments[1]},
                   BatchNormAttrs{options.epsilon, 1});
  update_running(running_mean, moments[0], options.momentum);
  update_running(running_var, moments[1], options.momentum);
  return y;
}

Tensor batch_norm_row(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                      const Tensor& weight, const Tensor& bias, bool training, double momentum,
                      double epsilon, std::string_view data_format,
                      std::optional<bool> use_global_stats) {
  const bool from_batch = use_global_stats ? !*use_global_stats : training;
  return batch_norm(x, running_mean, running_var, weight, bias,
                    {from_batch, momentum, epsilon, DataFormat(data_format)});
}

const Exports kExports{
    "nn.functional.norm",
    {
        {"batch_norm", &batch_norm_row,
         "x, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.9, "
         "epsilon=1e-05, data_format='NCHW', use_global_stats=None, name=None",
         kFunction,
         "(x - mean) / sqrt(variance + epsilon) * weight + bias, for each channel.\n\n"
         "Training uses the batch's mean and biased variance, and moves the running ones in place "
         "to\n"
         "momentum * running + (1 - momentum) * batch. Otherwise the running ones are used.\n"
         "`use_global_stats`, if given, decides this in place of `training`. As in Paddle, a "
         "training\n"
         "batch with one value for each channel passes through unchanged."},
    }};

}  // namespace

void check_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                      const Tensor& weight, const Tensor& bias, double epsilon) {
  check_per_channel("running_mean", running_mean, x);
  check_per_channel("running_var", running_var, x);
  if (weight.defined()) check_per_channel("weight", weight, x);
  if (bias.defined()) check_per_channel("bias", bias, x);
  check(epsilon >= 0, kName, "epsilon must not be negative, got {}", epsilon);
}

BatchNormOperands cast_for_batch_norm(const OperandCasts& cast, const Tensor& x,
                                      const Tensor& running_mean, const Tensor& running_var,
                                      const Tensor& weight, const Tensor& bias) {
  if (!cast.is_active()) return {x, weight, bias};
  // The statistics are written in place, so if they have 16 bits, x must too.
  const DType kept = (is_half(running_mean.dtype()) ? running_mean : running_var).dtype();
  const bool narrows = is_half(kept) && (x.dtype() == kFloat32 || x.dtype() == kept);
  return {narrows ? oarlock::cast(x, kept) : cast(x), cast.unless_wide(weight),
          cast.unless_wide(bias)};
}

void update_running(const Tensor& running, const Tensor& batch, double momentum) {
  const NoGrad no_grad;
  const Tensor blend = cast(running, batch.dtype()) * momentum + batch * (1 - momentum);
  running.set_value(cast(blend, running.dtype()));
}

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  const bool channels_last = is_channels_last(kName, options.data_format, kNormFormats);
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    const OperandCasts casts(kBatchNorm, {x});
    const BatchNormOperands cast =
        cast_for_batch_norm(casts, x, running_mean, running_var, weight, bias);
    return normalize_channels(cast.x, running_mean, running_var, cast.weight, cast.bias, options);
  });
}

}  // namespace oarlock
