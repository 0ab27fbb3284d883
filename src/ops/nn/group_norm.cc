// Normalisations within one sample, composed from layer_norm and norm.
#include "oarlock/ops/group_norm.h"

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/layer_norm.h"
#include "oarlock/ops/reduce/statistics.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"
#include "ops/nn/arguments.h"

namespace oarlock {
namespace {

const OpHandle kNorm("norm");

int64_t channels_of(const Tensor& x, std::string_view op) {
  check(x.ndim() >= 2, op, "x {} must have a batch axis and a channel axis", x.shape());
  return x.shape(1);
}

const OpDef kGroupNorm = fused_composite("group_norm", {AmpClass::kFloat32AtO1});
const OpDef kInstanceNorm = fused_composite("instance_norm");

Tensor in_groups(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                 double epsilon, const OpDef& norm) {
  const std::string_view op = norm.name;
  const auto body = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    const Tensor wide = wide_floats(x, op);
    const int64_t channels = channels_of(x, op);
    check(groups > 0 && channels % groups == 0, op, "{} channels do not make {} equal groups",
          channels, groups);
    check(epsilon >= 0, op, "epsilon must not be negative, got {}", epsilon);
    Shape column(x.ndim(), 1);
    column[1] = channels;
    const auto per_channel = [&](const Tensor& operand, std::string_view role) {
      check(operand.shape() == Shape{channels}, op,
            "the {} {} does not fit the {} channels of x {}", role, operand.shape(), channels,
            x.shape());
      check(operand.dtype() == x.dtype() || operand.dtype() == wide.dtype(), op,
            "the {} is {}, but x is {}", role, operand.dtype(), x.dtype());
      return reshape_exactly(without_halves(operand), column);
    };
    const int64_t length = product(x.shape(), 1, x.ndim()) / groups;
    const Tensor lines = reshape_exactly(wide, {x.shape(0) * groups, length});
    Tensor y = reshape_exactly(layer_norm(lines, {length}, {}, {}, epsilon), x.shape());
    if (weight.defined()) y = y * per_channel(weight, "weight");
    if (bias.defined()) y = y + per_channel(bias, "bias");
    return cast(y, x.dtype());
  };
  return as_one_op(norm, x, NormParameter{weight}, NormParameter{bias}, body);
}

Tensor group_norm_row(const Tensor& x, int64_t groups, double epsilon, const Tensor& weight,
                      const Tensor& bias, std::string_view data_format) {
  return group_norm(x, groups, weight, bias, epsilon, DataFormat(data_format));
}

Tensor instance_norm_row(const Tensor& x, const Tensor& /*running_mean*/,
                         const Tensor& /*running_var*/, const Tensor& weight, const Tensor& bias,
                         bool use_input_stats, const Literal& /*momentum*/, double epsilon,
                         std::string_view data_format) {
  if (!use_input_stats) {
    fail(ErrorKind::kUnimplemented, {},
         "there are no running statistics, so use_input_stats must be True");
  }
  return instance_norm(x, weight, bias, epsilon, DataFormat(data_format));
}

const Exports kSampleNorms{
    "nn.functional.norm",
    {
        {"group_norm",
         &group_norm_row,
         "x|input, num_groups, epsilon|eps=1e-05, weight=None, bias=None, data_format='NCHW', "
         "name=None",
         kFunction,
         "(x - mean) / sqrt(variance + epsilon) * weight + bias.\n\n"
         "The statistics are those of each group of neighbouring channels in each sample. "
         "`weight`\n"
         "and `bias` have a value for each channel.",
         {.also = ".group_norm"}},
        {"group_norm_with_epsilon_last",
         +[](const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
             double epsilon, std::string_view data_format) {
           return group_norm_row(x, groups, epsilon, weight, bias, data_format);
         },
         "x|input, num_groups, weight=None, bias=None, epsilon|eps=1e-05, *, data_format='NCHW', "
         "name=None",
         kInternal,
         "group_norm in PyTorch's order of arguments, which Paddle takes too.",
         {.overload_of = "group_norm", .selected_by = "weight"}},
        {"instance_norm", &instance_norm_row,
         "x, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, "
         "momentum=0.9, eps=1e-05, data_format='NCHW', name=None",
         kFunction,
         "`group_norm` with each channel as a group.\n\n"
         "As in Paddle, `running_mean`, `running_var` and `momentum` are obsolete: the result "
         "does\n"
         "not depend on them, and they stay as they are."},
    }};

const Exports kNormExports{
    "nn.functional.norm",
    {
        {"normalize", &normalize,
         "x|input, p=2, axis|dim=1, epsilon|eps=1e-12, out=None, name=None", kFunction,
         "x / max(norm, epsilon), for the p-norm along `axis`."},
    },
};

}  // namespace

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon, const DataFormat& data_format) {
  const bool channels_last = is_channels_last("group_norm", data_format, kGroupNormFormats);
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    return in_groups(x, groups, weight, bias, epsilon, kGroupNorm);
  });
}

Tensor instance_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                     const DataFormat& data_format) {
  const bool channels_last = is_channels_last("instance_norm", data_format, kNormFormats);
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    return in_groups(x, channels_of(x, "instance_norm"), weight, bias, epsilon, kInstanceNorm);
  });
}

Tensor normalize(const Tensor& x, double p, int64_t axis, double epsilon) {
  return as_one_op(*kNorm, x, [&](const Tensor& x) {
    const Tensor wide = wide_floats(x, "normalize");
    const int along = normalize_axis(axis, x.ndim(), "normalize");
    return cast(wide / clip(norm(wide, p, {along}, true), epsilon, {}), x.dtype());
  });
}

}  // namespace oarlock
