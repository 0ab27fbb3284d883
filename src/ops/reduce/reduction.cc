#include "op/attrs/reduction.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"
#include "ops/reduce/reduced_axes.h"

namespace oarlock {
namespace {

Tensor reduce(const OpDef& op, const Tensor& x, const Dims& axes, bool keepdim) {
  return apply(op, {x}, ReduceAttrs{axis_mask(axes, x.ndim(), op.name), keepdim ? 1 : 0});
}

void infer_reduction(OpCall& call) {
  call.add_output(reduced_shape(call.in(0).shape(), call.attrs.as<ReduceAttrs>()),
                  call.in(0).dtype());
}

void infer_sum(OpCall& call) {
  const Tensor& x = call.in(0);
  call.add_output(reduced_shape(x.shape(), call.attrs.as<ReduceAttrs>()),
                  is_inexact(x.dtype()) ? x.dtype() : kInt64);
}

void infer_extremum(OpCall& call) {
  const Shape& shape = call.in(0).shape();
  check(reduced_count(shape, call.attrs.as<ReduceAttrs>().axes) > 0, {},
        "an empty axis of the shape {} has no extreme element", shape);
  infer_reduction(call);
}

// A result or its gradient, with the reduced axes back at length 1.
Tensor with_kept_axes(const Vjp& c, const Tensor& reduced) {
  return reshape_exactly(reduced, reduced_shape(c.shape(0), {c.attrs.as<ReduceAttrs>().axes, 1}));
}

const OpDef kSum{
    .name = "sum",
    .infer = infer_sum,
    .linear_in = {input(0)},
    .axes = {.masks = cell(0)},
    .amp = {AmpClass::kFloat32AtO1, "reduce_sum"},
    .tags = kSummation,
    .vjp = [](Vjp& c) { c.set(0, expand(with_kept_axes(c, c.g()), c.shape(0))); },
};

void infer_mean(OpCall& call) {
  infer_reduction(call);
  const Tensor& x = call.in(0);
  check(x.numel() > 0 || call.out().numel() == 0 || is_inexact(x.dtype()), {},
        "no integers of shape {} have a mean", x.shape());
}

const OpDef kMean{
    .name = "mean",
    .infer = infer_mean,
    .linear_in = {input(0)},
    .axes = {.masks = cell(0)},
    .amp = {AmpClass::kFloat32AtO1, "reduce_mean"},
    .tags = kSummation,
    .vjp =
        [](Vjp& c) {
          const int64_t count = reduced_count(c.shape(0), c.attrs.as<ReduceAttrs>().axes);
          c.set(0, expand(with_kept_axes(c, c.g()) / count, c.shape(0)));
        },
};

void extremum_rule(Vjp& c) {
  const Tensor x = c.in(0);
  const Tensor extreme = with_kept_axes(c, make_alias(c.out()));
  const Tensor chosen = (x == extreme) | isnan(x);
  const DType wide = is_half(x.dtype()) ? kFloat32 : x.dtype();
  const Tensor ties = cast(sum_to(chosen, extreme.shape()), wide);
  c.set(0, where(chosen, with_kept_axes(c, c.g()) / ties, 0));
}
const OpDef kMax{
    .name = "max",
    .infer = infer_extremum,
    .axes = {.masks = cell(0)},
    .amp = {.aliases = "reduce_max"},
    .saves = {input(0) | output()},
    .vjp = extremum_rule,
};

const OpDef kMin{
    .name = "min",
    .infer = infer_extremum,
    .axes = {.masks = cell(0)},
    .amp = {.aliases = "reduce_min"},
    .saves = {input(0) | output()},
    .vjp = extremum_rule,
};

// For each element of a row, the product of the others: its neighbour in a pair, times the product
// of the other pairs. There is no division, so zeros are no special case.
Tensor product_of_others(const Tensor& rows) {
  const int64_t count = rows.shape(0);
  const int64_t length = rows.shape(1);
  if (length <= 1) return ones_like(rows);
  const int64_t half = ceil_div(length, 2);
  const Tensor pairs = reshape_exactly(pad(rows, {0, 0}, {0, length % 2}, 1), {count, half, 2});
  const std::vector<Tensor> sides = unbind(pairs, 2);
  const Tensor others = flip(pairs, {2}) * unsqueeze(product_of_others(sides[0] * sides[1]), {2});
  return narrow(reshape_exactly(others, {count, 2 * half}), 1, 0, length);
}

// The same in one kernel, for the first order.
const OpDef kProductOfOthers{
    .name = "product_of_others",
    .infer = infer_like_input,
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

void product_rule(Vjp& c) {
  const int64_t axes = c.attrs.as<ReduceAttrs>().axes;
  const bool has_kernel = c.may_fuse() && is_floating(c.dtype(0));
  if (has_kernel && std::has_single_bit<uint64_t>(axes)) {
    const AxisAttrs along{std::countr_zero<uint64_t>(axes)};
    return c.set(0, with_kept_axes(c, c.g()) * apply(kProductOfOthers, {c.in(0)}, along));
  }
  const Dims perm = reduced_axes_last(c.shape(0).size(), axes);
  Dims inverse = perm;
  for (int axis = 0; axis < perm.size(); ++axis) inverse[perm[axis]] = axis;
  const Tensor x = transpose(c.in(0), perm);
  const Tensor rows = reshape_exactly(x, {c.g().numel(), reduced_count(c.shape(0), axes)});
  const Tensor others =
      has_kernel ? apply(kProductOfOthers, {rows}, AxisAttrs{1}) : product_of_others(rows);
  c.set(0, with_kept_axes(c, c.g()) * conj(transpose(reshape_exactly(others, x.shape()), inverse)));
}
const OpDef kProd{
    .name = "prod",
    .infer = infer_reduction,
    .axes = {.masks = cell(0)},
    .amp = {AmpClass::kFloat32AtO1, "reduce_prod"},
    .saves = {input(0)},
    .vjp = product_rule,
};

// The Euclidean norm of real numbers. At zero its gradient is taken as zero.
const OpDef kNorm{
    .name = "norm",
    .infer = infer_reduction,
    .axes = {.masks = cell(0)},
    .amp = {AmpClass::kFloat32AtO1, "dist frobenius_norm p_norm pnorm"},
    .saves = {input(0) | output()},
    .vjp =
        [](Vjp& c) {
          const Tensor length = with_kept_axes(c, c.out());
          const Tensor is_zero = length == 0;
          c.set(0,
                c.in(0) / where(is_zero, 1, length) * where(is_zero, 0, with_kept_axes(c, c.g())));
        },
};

// The rule of sum((x - mean(x))^2). Input 0 is x, and input 1 is x less its mean. The rule centres
// input 1 once more, which removes the rounding error of that mean; this matters if the spread is
// small.
const OpDef kSquaredDeviations{
    .name = "squared_deviations",
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, (c.in(1) - apply(kMean, {c.in(1)}, c.attrs)) * (c.g() * 2));
        },
};

void infer_position(OpCall& call) {
  const Tensor& x = call.in(0);
  const int64_t axis = call.attrs.as<AxisAttrs>().axis;
  check(x.shape()[axis] > 0, {}, "an empty axis of the shape {} has no extreme element", x.shape());
  call.set_kernel_dtype(x.dtype());
  call.add_output(reduced_shape(x.shape(), {int64_t{1} << axis, 0}), kInt64);
}
const OpDef kArgmax{
    .name = "argmax",
    .infer = infer_position,
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kArgmin{
    .name = "argmin",
    .infer = infer_position,
    .axes = {.indices = cell(0)},
    .vjp = NoRule::kNotDifferentiable,
};

Tensor find_position(const OpDef& op, const Tensor& x, std::optional<int64_t> axis, bool keepdim) {
  const int along = axis ? normalize_axis(*axis, x.ndim(), op.name) : 0;
  const bool is_flat = !axis || x.ndim() == 0;
  const Tensor positions = apply(op, {is_flat ? flatten(make_alias(x)) : x}, AxisAttrs{along});
  return keepdim ? reshape_exactly(
                       positions, reduced_shape(x.shape(), {is_flat ? -1 : int64_t{1} << along, 1}))
                 : positions;
}

// Composites compute 16-bit floats in float32.
Tensor widened(const Tensor& x, std::string_view op) {
  check_type(is_inexact(x.dtype()), op, "{} is not a floating dtype", x.dtype());
  return is_half(x.dtype()) ? cast(x, kFloat32) : x;
}

Tensor finish(const Tensor& kept, const Tensor& x, const Dims& axes, bool keepdim) {
  const Shape shape = reduced_shape(x.shape(), {axis_mask(axes, x.ndim(), {}), keepdim ? 1 : 0});
  return cast(reshape_exactly(kept, shape), real_dtype(x.dtype()));
}

bool reduces_nothing(const Tensor& x, const Dims& axes, std::string_view op) {
  return reduced_count(x.shape(), axis_mask(axes, x.ndim(), op)) == 0;
}

// ---- Python's forms

Tensor sum_as(const Tensor& x, const Dims& axes, std::optional<DType> dtype, bool keepdim) {
  return in_dtype(sum(in_dtype(x, dtype), axes, keepdim), dtype);
}

template <Tensor (*kFind)(const Tensor&, std::optional<int64_t>, bool)>
Tensor position_as(const Tensor& x, std::optional<int64_t> axis, bool keepdim, DType dtype) {
  check(dtype == kInt32 || dtype == kInt64, {}, "positions are int32 or int64, not {}", dtype);
  const int64_t length =
      axis && x.ndim() > 0 ? x.shape()[normalize_axis(*axis, x.ndim(), {})] : x.numel();
  check(dtype == kInt64 || length - 1 <= INT32_MAX, {}, "positions in the shape {} overflow int32",
        x.shape());
  return cast(kFind(x, axis, keepdim), dtype);
}

constexpr const char* kReduceParameters = "x, axis=None, keepdim=False, name=None, *, out=None";
constexpr const char* kPositionParameters =
    "x|input, axis|dim=None, keepdim|keepdims=False, dtype='int64', name=None, *, out=None";

// As in Paddle, the mean and the variance are both rounded towards zero. The result is a float64.
Tensor variance_of_integers(const Tensor& x, const Dims& axes, bool keepdim, double correction) {
  const auto count =
      static_cast<double>(reduced_count(x.shape(), axis_mask(axes, x.ndim(), "var")));
  const Tensor centred = cast(cast(x, kInt64) - cast(mean(x, axes, true), kInt64), kFloat64);
  return floor(sum(square(centred), axes, keepdim) / std::max(count - correction, 0.0));
}

const OpDef kVar = composite("var", {AmpClass::kFloat32AtO1});

Tensor deviation(const Tensor& x, const Dims& axes, bool unbiased, bool keepdim) {
  return as_one_op(kVar, x, [&](const Tensor& x) {
    if (x.dtype() == kInt32 || x.dtype() == kInt64) {
      return cast(sqrt(variance_of_integers(x, axes, keepdim, unbiased ? 1 : 0)), kFloat32);
    }
    return cast(sqrt(var(widened(x, "std"), axes, keepdim, unbiased ? 1 : 0)),
                real_dtype(x.dtype()));
  });
}

constexpr const char* kExtremeParameters =
    "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, out=None";

const Exports kMathExports{
    "tensor.math",
    {
        {"sum", &sum_as,
         "x|input, axis|dim=None, dtype=None, keepdim|keepdims=False, name=None, *, out=None",
         kFunction | kMethod,
         "The sum over the given axes, or all. Bools and integers sum to int64."},
        {"sum_with_keepdim_first",
         +[](const Tensor& x, const Dims& axes, bool keepdim, std::optional<DType> dtype) {
           return sum_as(x, axes, dtype, keepdim);
         },
         "x|input, axis|dim=None, keepdim|keepdims=False, dtype=None, *, name=None, out=None",
         kInternal,
         "The second form of sum.",
         {.overload_of = "sum", .selected_by = "keepdim"}},
        {"prod",
         +[](const Tensor& x, const Dims& axes, bool keepdim, std::optional<DType> dtype) {
           return prod(in_dtype(x, dtype), axes, keepdim);
         },
         "x|input, axis|dim=None, keepdim|keepdims=False, dtype=None, out=None, name=None",
         kFunction | kMethod, "The product over the given axes, or all."},
        {"max", &max, kReduceParameters, kFunction | kMethod,
         "The largest value over the given axes, or all. NaN wins, and ties share the gradient."},
        {"min", &min, kReduceParameters, kFunction | kMethod,
         "The smallest value over the given axes, or all. NaN wins, and ties share the gradient."},
        {"all", &all, "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, out=None",
         kFunction | kMethod, "Whether every element over the given axes is non-zero."},
        {"any", &any, "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, out=None",
         kFunction | kMethod, "Whether some element over the given axes is non-zero."},
        {"logsumexp", &logsumexp,
         "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, out=None",
         kFunction | kMethod, "log(sum(exp(x))) over the given axes, without overflow."},
        {"amax",
         +[](const Tensor& x, const Dims& axes, bool keepdim) { return max(x, axes, keepdim); },
         kExtremeParameters, kFunction | kMethod, "The same as max."},
        {"amin",
         +[](const Tensor& x, const Dims& axes, bool keepdim) { return min(x, axes, keepdim); },
         kExtremeParameters, kFunction | kMethod, "The same as min."},
        {"nansum",
         +[](const Tensor& x, const Dims& axes, std::optional<DType> dtype, bool keepdim) {
           if (!dtype) return nansum(x, axes, keepdim);
           return cast(sum(cast(where(isnan(x), false, x), *dtype), axes, keepdim), *dtype);
         },
         "x|input, axis|dim=None, dtype=None, keepdim|keepdims=False, name=None",
         kFunction | kMethod, "As sum, with NaN as zero."},
        {"nanmean", &nanmean, "x|input, axis|dim=None, keepdim|keepdims=False, name=None",
         kFunction | kMethod, "The mean of the elements that are not NaN. Integers give float32."},
        {"count_nonzero", &count_nonzero,
         "x|input, axis|dim=None, keepdim|keepdims=False, name=None", kFunction | kMethod,
         "How many elements over the given axes, or all, are not zero."},
        {"reduce_as", &reduce_as, "x|input, target, name=None", kFunction | kMethod,
         "Sums x down to the shape of `target`, which undoes broadcasting."},
    },
};

const Exports kStatExports{
    "tensor.stat",
    {
        {"mean",
         +[](const Tensor& x, const Dims& axes, bool keepdim, std::optional<DType> dtype) {
           return mean(in_dtype(x, dtype), axes, keepdim);
         },
         "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, dtype=None, out=None",
         kFunction | kMethod,
         "The mean over the given axes, or all. That of integers is rounded towards zero."},
        {"var",
         +[](const Tensor& x, const Dims& axes, std::optional<bool> unbiased, bool keepdim,
             double correction) {
           check(!unbiased || correction == 1, "var", "give `unbiased` or `correction`, not both");
           return var(x, axes, keepdim, unbiased.value_or(true) ? correction : 0);
         },
         "x|input, axis|dim=None, unbiased=None, keepdim|keepdims=False, name=None, *, "
         "correction=1, out=None",
         kFunction | kMethod,
         "The variance over the given axes, or all, with the element count minus `correction` as "
         "divisor. For integers, the mean and the result are rounded towards zero."},
        {"std", &deviation,
         "x|input, axis|dim=None, unbiased=True, keepdim|keepdims=False, name=None",
         kFunction | kMethod,
         "The standard deviation over the given axes, or all: the square root of `var`."},
    },
};

const Exports kSearchExports{
    "tensor.search",
    {
        {"argmax", &position_as<argmax>, kPositionParameters, kFunction | kMethod,
         "The position of the first largest value, or first NaN, along `axis` or in the flattened "
         "tensor."},
        {"argmin", &position_as<argmin>, kPositionParameters, kFunction | kMethod,
         "The position of the first smallest value, or first NaN, along `axis` or in the flattened "
         "tensor."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"dist", +[](const Tensor& x, const Tensor& y, double p) { return norm(x - y, p); },
         "x|input, y|other, p=2, name=None", kFunction | kMethod, "The p-norm of all of x - y."},
    },
};

}  // namespace

Tensor sum(const Tensor& x, const Dims& axes, bool keepdim) {
  return reduce(kSum, x, axes, keepdim);
}
Tensor mean(const Tensor& x, const Dims& axes, bool keepdim) {
  return reduce(kMean, x, axes, keepdim);
}
Tensor prod(const Tensor& x, const Dims& axes, bool keepdim) {
  return reduce(kProd, x, axes, keepdim);
}
Tensor max(const Tensor& x, const Dims& axes, bool keepdim) {
  return reduce(kMax, x, axes, keepdim);
}
Tensor min(const Tensor& x, const Dims& axes, bool keepdim) {
  return reduce(kMin, x, axes, keepdim);
}

Tensor any(const Tensor& x, const Dims& axes, bool keepdim) {
  const Tensor truth = cast(x, kBool);
  return reduces_nothing(x, axes, "any") ? sum(truth, axes, keepdim) != 0
                                         : max(truth, axes, keepdim);
}

Tensor all(const Tensor& x, const Dims& axes, bool keepdim) {
  const Tensor truth = cast(x, kBool);
  return reduces_nothing(x, axes, "all") ? sum(truth, axes, keepdim) == 0
                                         : min(truth, axes, keepdim);
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  check(broadcasts_to(shape, x.shape()), "sum_to", "the shape {} does not sum to {}", x.shape(),
        shape);
  const int lead = x.ndim() - shape.size();
  ReduceAttrs attrs{(int64_t{1} << lead) - 1, lead == 0 ? 1 : 0};
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != x.shape()[lead + axis]) attrs.axes |= int64_t{1} << (lead + axis);
  }
  Tensor total = apply(kSum, {x}, attrs);
  return total.shape() == shape ? total : reshape_exactly(total, shape);
}

const OpDef kLogsumexp = composite("logsumexp");

Tensor logsumexp(const Tensor& x, const Dims& axes, bool keepdim) {
  return as_one_op(kLogsumexp, x, [&](const Tensor& x) {
    if (!is_inexact(x.dtype())) return logsumexp(cast(x, kFloat32), axes, keepdim);
    const Tensor wide = widened(x, "logsumexp");
    if (reduces_nothing(x, axes, "logsumexp")) return sum(x, axes, keepdim) - HUGE_VAL;
    const Tensor largest = max(make_alias(wide), axes, true);
    const Tensor shift = where(isfinite(largest), largest, 0);
    return finish(log(sum(exp(wide - shift), axes, true)) + shift, x, axes, keepdim);
  });
}

Tensor var(const Tensor& x, const Dims& axes, bool keepdim, double correction) {
  return as_one_op(kVar, x, [&](const Tensor& x) {
    if (x.dtype() == kInt32 || x.dtype() == kInt64) {
      const Tensor exact = variance_of_integers(x, axes, keepdim, correction);
      const Tensor result = cast(exact, x.dtype());
      check(all(cast(result, kFloat64) == exact).item<bool>(), "var",
            "the variance is undefined or does not fit {}; cast x to a float", x.dtype());
      return result;
    }
    const Tensor wide = widened(x, "var");
    const ReduceAttrs attrs{axis_mask(axes, x.ndim(), "var"), 1};
    const auto count = static_cast<double>(reduced_count(x.shape(), attrs.axes));
    const Tensor centred = wide - mean(wide, axes, true);
    const Tensor fixed = is_transformed() ? centred : make_alias(centred);
    const Tensor total =
        sum(is_complex(x.dtype()) ? real(fixed * conj(fixed)) : square(fixed), axes, true);
    if (!is_transformed()) attach_rule(kSquaredDeviations, {wide, centred}, attrs, total);
    return finish(total / std::max(count - correction, 0.0), x, axes, keepdim);
  });
}

Tensor norm(const Tensor& x, double p, const Dims& axes, bool keepdim) {
  return as_one_op(kNorm, x, [&](const Tensor& x) {
    check(!std::isnan(p), "norm", "p is NaN");
    const Tensor wide = widened(x, "norm");
    if (p == 0) return finish(sum(sign(abs(wide)), axes, true), x, axes, keepdim);
    if (p == 1 || (p > 0 && reduces_nothing(x, axes, "norm")))
      return finish(sum(abs(wide), axes, true), x, axes, keepdim);
    if (std::isinf(p)) return finish((p > 0 ? max : min)(abs(wide), axes, true), x, axes, keepdim);
    if (p == 2 && !is_complex(x.dtype())) {
      const bool is_single = reduced_count(x.shape(), axis_mask(axes, x.ndim(), "norm")) == 1;
      return finish(is_single ? abs(wide) : reduce(kNorm, wide, axes, true), x, axes, keepdim);
    }
    // Scaled by the extreme element, so that the powers neither overflow nor vanish.
    const Tensor extreme = (p > 0 ? max : min)(abs(make_alias(wide)), axes, true);
    const Tensor is_zero = extreme == 0;
    const Tensor unit = where(isfinite(extreme) & ~is_zero, extreme, 1);
    const Tensor scaled = wide / unit;
    const Tensor total =
        sum(p == 2 ? real(scaled * conj(scaled)) : pow(abs(scaled), p), axes, true);
    // At zero the gradient is taken as zero; the root must not see it, or it would be NaN.
    const Tensor safe = where(is_zero, 1, total);
    return finish(where(is_zero, 0, (p == 2 ? sqrt(safe) : pow(safe, 1 / p)) * unit), x, axes,
                  keepdim);
  });
}

Tensor argmax(const Tensor& x, std::optional<int64_t> axis, bool keepdim) {
  return find_position(kArgmax, x, axis, keepdim);
}
Tensor argmin(const Tensor& x, std::optional<int64_t> axis, bool keepdim) {
  return find_position(kArgmin, x, axis, keepdim);
}

Tensor nansum(const Tensor& x, const Dims& axes, bool keepdim) {
  return fused_if_large(x, [&] { return sum(where(isnan(x), false, x), axes, keepdim); });
}

const OpDef kNanmean = fused_composite("nanmean", {AmpClass::kFloat32AtO1});

Tensor nanmean(const Tensor& x, const Dims& axes, bool keepdim) {
  return as_one_op(kNanmean, x, [&](const Tensor& x) {
    if (!is_inexact(x.dtype())) return mean(cast(x, kFloat32), axes, keepdim);
    const Tensor is_number = x == x;  // NOLINT(misc-redundant-expression)
    const Tensor total = sum(where(is_number, widened(x, "nanmean"), 0), axes, keepdim);
    return cast(total / cast(sum(is_number, axes, keepdim), total.dtype()), x.dtype());
  });
}

Tensor count_nonzero(const Tensor& x, const Dims& axes, bool keepdim) {
  return sum(cast(x, kBool), axes, keepdim);
}

Tensor reduce_as(const Tensor& x, const Tensor& target) {
  if (x.shape() != target.shape()) return sum_to(x, target.shape());
  return clone(is_inexact(x.dtype()) ? x : cast(x, kInt64));
}

}  // namespace oarlock
