// Normalisations within one sample, composed from layer_norm and norm.
#include "oarlock/ops/group_norm.h"

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/layer_norm.h"
#include "oarlock/ops/reduction.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

const OpHandle kNorm("norm");

int64_t channels_of(const Tensor& x, std::string_view op) {
  check(x.ndim() >= 2, op, "x {} must have a batch axis and a channel axis", x.shape());
  return x.shape(1);
}

const OpDef kGroupNorm = composite("group_norm", {AmpClass::kFloat32AtO1});
const OpDef kInstanceNorm = composite("instance_norm");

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

const Exports kNormExports{
    "nn.functional.norm",
    {
        {"normalize", &normalize,
         "x|input, p=2, axis|dim=1, epsilon|eps=1e-12, out=None, name=None", kFunction,
         "x / max(norm, epsilon), for the p-norm along `axis`."},
    },
};

const Exports kOtherExports{
    {"group_norm", &group_norm, "x, num_groups, weight=None, bias=None, epsilon=1e-05", kInternal,
     "Normalises each group of channels in each sample of [N, C, ...]."},
    {"instance_norm", &instance_norm, "x, weight=None, bias=None, epsilon=1e-05", kInternal,
     "Normalises each channel of each sample of [N, C, ...]."},
};

}  // namespace

Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon) {
  return in_groups(x, groups, weight, bias, epsilon, kGroupNorm);
}

Tensor instance_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  return in_groups(x, channels_of(x, "instance_norm"), weight, bias, epsilon, kInstanceNorm);
}

Tensor normalize(const Tensor& x, double p, int64_t axis, double epsilon) {
  return as_one_op(*kNorm, x, [&](const Tensor& x) {
    const Tensor wide = wide_floats(x, "normalize");
    const int along = normalize_axis(axis, x.ndim(), "normalize");
    return cast(wide / clip(norm(wide, p, {along}, true), epsilon, {}), x.dtype());
  });
}

}  // namespace oarlock
