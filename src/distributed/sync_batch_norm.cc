// Batch normalisation over the batches of several ranks, from differentiable collectives.
#include "distributed/launch.h"
#include "oarlock/distributed/data_parallel.h"
#include "oarlock/distributed/model_parallel.h"
#include "oarlock/ops/batch_norm.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/nn/arguments.h"
#include "ops/nn/batch_norm.h"
#include "ops/nn/window.h"

namespace oarlock::distributed {

namespace {

const OpHandle kBatchNorm("batch_norm");

Tensor normalize_over_ranks(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                            const Tensor& weight, const Tensor& bias,
                            const BatchNormOptions& options, const Group& group) {
  check_type(is_floating(x.dtype()), "sync_batch_norm", "x must be floating, got {}", x.dtype());
  check_batch_norm(x, running_mean, running_var, weight, bias, options.epsilon);
  const Tensor wide = without_halves(x);
  const int64_t channels = x.shape(1);
  const Dims axes = axes_beside_channels(x.ndim());
  Shape column(x.ndim(), 1);
  column[1] = channels;
  const auto per_channel = [&](const Tensor& values) {
    return reshape_exactly(cast(values, wide.dtype()), column);
  };

  const int64_t own_count = x.shape(0) * product(x.shape(), 2, x.ndim());
  const Tensor counted = empty_on(x.place(), {1}, wide.dtype()).copy_(own_count);
  const Tensor sums = sum_over_ranks(concat({sum(wide, axes), counted}), group);
  const Tensor count = make_alias(narrow(sums, 0, channels, 1));
  const Tensor divisor = maximum(count, 1);
  const Tensor mean = narrow(sums, 0, 0, channels) / divisor;
  // A second collective, since a sum of squares would lose a small spread beside a large mean.
  const Tensor centred = wide - per_channel(mean);
  const Tensor variance = sum_over_ranks(sum(square(centred), axes), group) / divisor;
  Tensor gain = rsqrt(variance + options.epsilon);
  if (weight.defined()) gain = gain * cast(weight, wide.dtype());
  Tensor y = centred * per_channel(gain);
  if (bias.defined()) y = y + per_channel(bias);

  const auto update = [&](const Tensor& running, const Tensor& batch) {
    const NoGrad no_grad;
    // A lone value has no spread.
    update_running(running, where(count > 1, batch, cast(running, batch.dtype())),
                   options.momentum);
  };
  update(running_mean, mean);
  update(running_var, variance);
  return cast(y, x.dtype());
}

}  // namespace

Tensor sync_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                       const Tensor& weight, const Tensor& bias, const BatchNormOptions& options,
                       const Group& group) {
  if (!options.training || communicator_of(group, "sync_batch_norm").size() == 1) {
    return batch_norm(x, running_mean, running_var, weight, bias, options);
  }
  const bool channels_last = is_channels_last("sync_batch_norm", options.data_format, kNormFormats);
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    const OperandCasts casts(*kBatchNorm, {x});
    const BatchNormOperands cast =
        cast_for_batch_norm(casts, x, running_mean, running_var, weight, bias);
    return normalize_over_ranks(cast.x, running_mean, running_var, cast.weight, cast.bias, options,
                                group);
  });
}

}  // namespace oarlock::distributed
