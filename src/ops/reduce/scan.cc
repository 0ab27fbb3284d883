// Running sums and products, and differences of neighbours.
#include <algorithm>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "op/attrs/reduction.h"
#include "ops/common.h"

namespace oarlock {
namespace {

const OpDef kCumsum{
    .name = "cumsum",
    .infer = infer_like_input,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1},
    .vjp =
        [](Vjp& c) {
          const auto& [axis, reverse] = c.attrs.as<AxisAttrs>();
          c.set(0, apply(kCumsum, {c.g()}, AxisAttrs{axis, 1 - reverse}));
        },
};

// Drops the first or the last element along an axis that is not empty.
Tensor without_first(const Tensor& x, int64_t axis) {
  return narrow(x, axis, 1, x.shape(axis) - 1);
}
Tensor without_last(const Tensor& x, int64_t axis) { return narrow(x, axis, 0, x.shape(axis) - 1); }

// A linear recurrence: h[i] = terms[i] + links[i - 1] * h[i - 1], with one link fewer than terms.
// Its adjoint is the reverse form, h[i] = terms[i] + links[i] * h[i + 1].
extern const OpDef kRecurrence;

void recurrence_rule(Vjp& c) {
  const auto& [axis, reverse] = c.attrs.as<AxisAttrs>();
  const Tensor flow = apply(kRecurrence, {c.g(), conj(c.in(1))}, AxisAttrs{axis, 1 - reverse});
  if (c.needs(0)) c.set(0, flow);
  if (!c.needs(1)) return;
  const Tensor h = conj(c.out());
  c.set(1,
        without_first(reverse != 0 ? h : flow, axis) * without_last(reverse != 0 ? flow : h, axis));
}

const OpDef kRecurrence{
    .name = "recurrence",
    .infer = infer_like_input,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .saves = {input(1), input(1) | output()},
    .vjp = recurrence_rule,
};

// The product of what comes before an element, times the gradient that flows back to it. There is
// no division, so zeros are no special case. Either factor alone may overflow a narrow dtype.
void cumprod_rule(Vjp& c) {
  const int64_t axis = c.attrs.as<AxisAttrs>().axis;
  if (c.g().numel() == 0) return c.set(0, c.g());
  const DType wide = is_complex(c.dtype(0)) ? kComplex128 : kFloat64;
  const Tensor x = conj(cast(c.in(0), wide));
  const Tensor flow =
      apply(kRecurrence, {cast(c.g(), wide), without_first(x, axis)}, AxisAttrs{axis, 1});
  const Dims none(x.ndim(), 0);
  Dims one = none;
  one[axis] = 1;
  c.set(0, flow * pad(cumprod(without_last(x, axis), axis), one, none, 1));
}

const OpDef kCumprod{
    .name = "cumprod",
    .infer = infer_like_input,
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {input(0)},
    .vjp = cumprod_rule,
};

Tensor scan(const OpDef& op, const Tensor& x, std::optional<int64_t> axis) {
  const Tensor values = is_inexact(x.dtype()) ? x : cast(x, kInt64);
  if (!axis) return apply(op, {flatten(values)}, AxisAttrs{0});
  const int along = normalize_axis(*axis, x.ndim(), op.name);
  return x.ndim() == 0 ? clone(values) : apply(op, {values}, AxisAttrs{along});
}

Tensor difference_of_joined(const Tensor& x, int64_t n, int64_t axis, const Tensor& prepend,
                            const Tensor& append) {
  std::vector<Tensor> parts = {prepend, x, append};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  return diff(parts.size() > 1 ? concat(parts, axis) : x, n, axis);
}

const Exports kExports{
    "tensor.math",
    {
        {"cumsum",
         +[](const Tensor& x, std::optional<int64_t> axis, std::optional<DType> dtype) {
           return in_dtype(cumsum(in_dtype(x, dtype), axis), dtype);
         },
         "x|input, axis|dim=None, dtype=None, name=None, *, out=None", kFunction | kMethod,
         "Running sums along `axis`, or of the flattened tensor."},
        {"cumprod",
         +[](const Tensor& x, std::optional<int64_t> dim, std::optional<DType> dtype) {
           return cumprod(in_dtype(x, dtype), dim);
         },
         "x|input, dim=None, dtype=None, name=None, *, out=None", kFunction | kMethod | kInPlace,
         "Running products along `dim`, or of the flattened tensor."},
        {"diff", &difference_of_joined,
         "x|input, n=1, axis|dim=-1, prepend=None, append=None, name=None, *, out=None",
         kFunction | kMethod, "The differences of neighbours along `axis`, taken n times."},
    },
};

}  // namespace

Tensor cumsum(const Tensor& x, std::optional<int64_t> axis) { return scan(kCumsum, x, axis); }

Tensor cumprod(const Tensor& x, std::optional<int64_t> axis) {
  return cast(scan(kCumprod, x, axis), x.dtype());
}

Tensor diff(const Tensor& x, int64_t n, int64_t axis) {
  check(n >= 1, "diff", "n={} is not positive", n);
  check(x.ndim() > 0, "diff", "a 0-d tensor has no neighbours");
  const int64_t length = x.shape(normalize_axis(axis, x.ndim(), "diff"));
  if (n >= length) return clone(narrow(x, axis, 0, 0));
  Tensor result = x;
  for (int64_t left = length - 1; left >= length - n; --left) {
    const Tensor later = narrow(result, axis, 1, left);
    const Tensor earlier = narrow(result, axis, 0, left);
    result = x.dtype() == kBool ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace oarlock
