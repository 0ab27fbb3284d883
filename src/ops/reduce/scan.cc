// Running sums, products and extrema, and the differences and trapezoids between neighbours.
#include <algorithm>
#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "op/attrs/reduction.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/floating.h"
#include "ops/index/positions.h"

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

// The gradient of x[i] is the sum of g[j] * exp(x[i] - y[j]) over j >= i. As a recurrence, no
// factor of it is above 1.
void logcumsumexp_rule(Vjp& c) {
  const int64_t axis = c.attrs.as<AxisAttrs>().axis;
  if (c.g().numel() == 0) return c.set(0, c.g());
  const Tensor x = cast(c.in(0), kFloat64);
  // The stored result is too coarse for differences, unless it is this wide.
  const Tensor y = c.dtype(0) == kFloat64 ? c.out() : logcumsumexp(x, axis);
  const Tensor finite = where(y == -HUGE_VAL, 0, y);
  const Tensor links = exp(without_last(y, axis) - without_first(finite, axis));
  c.set(0,
        exp(x - finite) * apply(kRecurrence, {cast(c.g(), kFloat64), links}, AxisAttrs{axis, 1}));
}

const OpDef kLogcumsumexp{
    .name = "logcumsumexp",
    .infer = infer_like_input,
    .axes = {.indices = cell(0)},
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {input(0) | output()},
    .vjp = logcumsumexp_rule,
};

void infer_running_position(OpCall& call) {
  call.set_kernel_dtype(call.in(0).dtype());
  call.add_output(call.in(0).shape(), kInt64);
}

// These only find positions. Gradients come from picking those.
const OpDef kCummax{
    .name = "cummax",
    .infer = infer_running_position,
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kCummin{
    .name = "cummin",
    .infer = infer_running_position,
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kNotDifferentiable,
};

Ranked running_extremes(const OpDef& op, const Tensor& x, std::optional<int64_t> axis) {
  check_ordered(x, op.name);
  if (!axis) return running_extremes(op, flatten(x), 0);
  const int along = normalize_axis(*axis, x.ndim(), op.name);
  if (x.ndim() == 0) return {clone(x), zeros_like(x, kInt64)};
  const Tensor positions = apply(op, {x}, AxisAttrs{along});
  return {take_along_axis(x, positions, along, /*broadcast=*/false), positions};
}

template <Ranked (*kFind)(const Tensor&, std::optional<int64_t>)>
std::vector<Tensor> running_extremes_as(const Tensor& x, std::optional<int64_t> axis, DType dtype) {
  check_position_dtype(dtype, axis ? length_of(x, *axis, {}) : x.numel());
  const Ranked found = kFind(x, axis);
  return {found.values, cast(found.indices, dtype)};
}

// Twice the area of each trapezoid, in at least float32. With `merges`, those of equal width count
// as one, which needs no tensor of them all.
Tensor doubled_areas(const Tensor& y, const Tensor& x, const std::optional<Operand>& dx,
                     int64_t axis, std::string_view op, bool merges = false) {
  check(y.ndim() > 0, op, "a 0-d tensor has no axis to integrate along");
  check(!x.defined() || !dx, op, "give `x` or `dx`, not both");
  const int along = normalize_axis(axis, y.ndim(), op);
  const Tensor wide = wide_floats(y, op);
  const int64_t count = y.shape(along);
  Tensor heights = wide;
  if (merges && !x.defined() && count > 2) {
    heights = sum(narrow(wide, along, 1, count - 2), {along}, /*keepdim=*/true) * 2 +
              (narrow(wide, along, 0, 1) + narrow(wide, along, count - 1, 1));
  } else if (count > 0) {
    heights = without_first(wide, along) + without_last(wide, along);
  }
  if (dx) {
    check(!dx->is_tensor() || dx->tensor().numel() == 1, op, "dx is one number");
    if (dx->is_tensor()) return heights * cast(reshape_exactly(dx->tensor(), {}), wide.dtype());
    check_type(!is_complex(dx->scalar().dtype()), op, "dx is a real number");
    return heights * *dx;
  }
  if (!x.defined()) return heights;
  Shape shape(y.ndim(), 1);
  shape[along] = x.numel();
  const Tensor points = wide_floats(x.ndim() == 1 ? reshape_exactly(x, shape) : x, op);
  const int64_t from_end = along - y.ndim();
  check(points.ndim() >= -from_end && points.shape(from_end) == y.shape(along) &&
            broadcasts_to(points.shape(), y.shape()),
        op, "points of shape {} do not match values of shape {}", x.shape(), y.shape());
  return heights * diff(points, 1, from_end);
}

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

constexpr const char* kExtremesParameters =
    "x|input, axis|dim=None, dtype='int64', name=None -> Ranked(values, indices)";
constexpr const char* kTrapezoidParameters = "y, x=None, dx=None, axis|dim=-1, name=None";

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
         "x|input, dim=None, dtype=None, name=None, *, out=None", kFunction | kMethod,
         "Running products along `dim`, or of the flattened tensor."},
        {"logcumsumexp",
         +[](const Tensor& x, std::optional<int64_t> axis, std::optional<DType> dtype) {
           return logcumsumexp(in_dtype(x, dtype), axis);
         },
         "x|input, axis|dim=None, dtype=None, name=None", kFunction | kMethod,
         "log(cumsum(exp(x))) along `axis`, or of the flattened tensor, without overflow."},
        {"cummax", &running_extremes_as<cummax>, kExtremesParameters, kFunction | kMethod,
         "The largest value so far along `axis`, or in the flattened tensor, and its latest "
         "position."},
        {"cummin", &running_extremes_as<cummin>, kExtremesParameters, kFunction | kMethod,
         "The smallest value so far along `axis`, or in the flattened tensor, and its latest "
         "position."},
        {"trapezoid", &trapezoid, kTrapezoidParameters, kFunction | kMethod,
         "The integral of y along `axis` by the trapezoidal rule, over the points x or in steps of "
         "dx."},
        {"cumulative_trapezoid", &cumulative_trapezoid, kTrapezoidParameters, kFunction | kMethod,
         "As trapezoid, but from the first point up to each later one."},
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

Tensor logcumsumexp(const Tensor& x, std::optional<int64_t> axis) {
  check_ordered(x, "logcumsumexp");
  return scan(kLogcumsumexp, is_floating(x.dtype()) ? x : cast(x, kFloat32), axis);
}

Ranked cummax(const Tensor& x, std::optional<int64_t> axis) {
  return running_extremes(kCummax, x, axis);
}
Ranked cummin(const Tensor& x, std::optional<int64_t> axis) {
  return running_extremes(kCummin, x, axis);
}

const OpDef kTrapezoid = fused_composite("trapezoid", {AmpClass::kFloat32AtO1});

Tensor trapezoid(const Tensor& y, const Tensor& x, const std::optional<Operand>& dx, int64_t axis) {
  return as_one_op(kTrapezoid, y, x, [&](const Tensor& y, const Tensor& x) {
    return cast(sum(doubled_areas(y, x, dx, axis, "trapezoid", /*merges=*/true), {axis}) / 2,
                y.dtype());
  });
}

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, const std::optional<Operand>& dx,
                            int64_t axis) {
  return as_one_op(kTrapezoid, y, x, [&](const Tensor& y, const Tensor& x) {
    return cast(cumsum(doubled_areas(y, x, dx, axis, "cumulative_trapezoid"), axis) / 2, y.dtype());
  });
}

}  // namespace oarlock
