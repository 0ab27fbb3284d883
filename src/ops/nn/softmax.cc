#include "oarlock/ops/softmax.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/reduce/sum.h"
#include "op/attrs/normalization.h"
#include "ops/common.h"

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
    },
};

}  // namespace

Tensor softmax(const Tensor& x, int64_t axis) { return apply_along(kSoftmax, x, axis); }

Tensor log_softmax(const Tensor& x, int64_t axis) { return apply_along(kLogSoftmax, x, axis); }

}  // namespace oarlock
