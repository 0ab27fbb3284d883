#include "oarlock/ops/softmax.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/sum.h"
#include "op/attrs/normalization.h"
#include "ops/common.h"
#include "ops/nn/spatial_helpers.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

void infer_like_input(OpCall& call) {
  const Tensor& x = call.in(0);
  check_type(is_floating(x.dtype()), {}, "needs a floating tensor, got {}", x.dtype());
  call.add_output(x.shape(), x.dtype());
}

// Both take the forward result and its gradient.
const OpDef kSoftmaxGrad{
    .name = "softmax_grad",
    .infer = infer_like_input,
    .linear_in = {input(1)},
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kLogSoftmaxGrad{
    .name = "log_softmax_grad",
    .infer = infer_like_input,
    .linear_in = {input(1)},
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kSoftmax{
    .name = "softmax",
    .infer = infer_like_input,
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {output()},
    .vjp =
        [](Vjp& c) {
          const Tensor y = c.out();
          c.set(0, c.may_fuse() ? apply(kSoftmaxGrad, {y, c.g()}, c.attrs)
                                : y * (c.g() - sum(c.g() * y, c.attrs.dims(), true)));
        },
};

const OpDef kLogSoftmax{
    .name = "log_softmax",
    .infer = infer_like_input,
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {output()},
    .vjp =
        [](Vjp& c) {
          c.set(0, c.may_fuse() ? apply(kLogSoftmaxGrad, {c.out(), c.g()}, c.attrs)
                                : c.g() - exp(c.out()) * sum(c.g(), c.attrs.dims(), true));
        },
};

Tensor apply_along(const OpDef& op, const Tensor& x, int64_t axis) {
  return apply(op, {x}, SoftmaxAttrs{normalize_axis(axis, x.ndim(), op.name)});
}

template <Tensor (*function)(const Tensor&, int64_t)>
Tensor after_cast(const Tensor& x, int64_t axis, std::optional<DType> dtype) {
  return function(in_dtype(x, dtype), axis);
}

const Exports kExports{
    "nn.functional.activation",
    {
        {"softmax", &after_cast<softmax>,
         "x|input, axis|dim=-1, dtype=None, name=None, *, out=None", kFunction,
         "exp(x) / sum(exp(x)) along `axis`, after a cast to `dtype` if one is given."},
        {"log_softmax", &after_cast<log_softmax>, "x|input, axis|dim=-1, dtype=None, name=None",
         kFunction, "The logarithm of softmax, accurate also where softmax itself underflows."},
        {"softmax_",
         +[](const Tensor& x, int64_t axis, std::optional<DType> dtype) {
           check(dtype.value_or(x.dtype()) == x.dtype(), "softmax_",
                 "cannot change the dtype of x, which is {}", x.dtype());
           return x.copy_(softmax(x, axis));
         },
         "x|input, axis|dim=-1, dtype=None, name=None", kFunction, "softmax, written over x."},
        {"gumbel_softmax", &gumbel_softmax, "x, temperature=1.0, hard=False, axis=-1, name=None",
         kFunction,
         "The softmax of (x + Gumbel noise) / temperature: a relaxed draw of a class.\n\n"
         "With `hard`, the result is one-hot at its maximum, but keeps its gradient."},
    },
};

const Exports kCompatExports{
    "tensor.compat_softmax",
    {
        {"compat.softmax",
         +[](const Tensor& x, std::optional<int64_t> axis, std::optional<DType> dtype) {
           return softmax(in_dtype(x, dtype),
                          axis.value_or(x.ndim() <= 1 || x.ndim() == 3 ? 0 : 1));
         },
         "input, dim=None, dtype=None, *, out=None", kFunction | kMethod,
         "`nn.functional.softmax` with PyTorch's default: `dim` is 0 for 0, 1 or 3 axes, else 1."},
    },
};

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) { return apply_along(kSoftmax, x, axis); }

Tensor log_softmax(const Tensor& x, int64_t axis) { return apply_along(kLogSoftmax, x, axis); }

const OpDef kGumbelSoftmax = composite("gumbel_softmax", {AmpClass::kFloat32AtO1});

Tensor gumbel_softmax(const Tensor& x, double temperature, bool hard, int64_t axis) {
  check(temperature > 0, kGumbelSoftmax.name, "the temperature must be positive, got {}",
        temperature);
  const int along = normalize_axis(axis, x.ndim(), kGumbelSoftmax.name);
  const auto body = [&](const Tensor& x) {
    const Tensor draws = clip(rand(x.shape(), x.dtype()).to(x.place()), 1e-20, {});
    Tensor soft = softmax((x - log(-log(draws))) / temperature, along);
    if (!hard || x.ndim() == 0 || x.numel() == 0) return soft;
    const Tensor classes = along_axis(arange(x.shape(along)).to(x.place()), x, along);
    return (classes == soft.argmax(along, true)).astype(x.dtype()) + (soft - make_alias(soft));
  };
  return computed_wide(kGumbelSoftmax, body, x);
}

}  // namespace oarlock
