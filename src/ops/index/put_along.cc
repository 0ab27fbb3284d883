// Writing one element for each index along an axis, or combining it with what is there.
#include "op/attrs/put_along.h"

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/scatter.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/index/along.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "put_along_axis";

extern const OpDef kAssign;
extern const OpDef kAdd;
extern const OpDef kMultiply;

// The elements that some indices reach.
struct Targets {
  static Targets of(const Vjp& c) { return {c.in(1), c.attrs.as<PutAlongAttrs>().along}; }

  Tensor take(const Tensor& x) const { return take_along_axis(x, indices, along.axis); }
  Tensor put(const OpDef& op, const Tensor& x, const Operand& values,
             bool include_self = true) const {
    const Tensor terms =
        values.is_tensor() ? values.tensor() : number_for(values.scalar(), x.dtype(), kOp);
    return apply(op, {x, indices, expand(terms, indices.shape())},
                 PutAlongAttrs{along, include_self ? 1 : 0});
  }
  Tensor everywhere(const Scalar& value, DType dtype) const {
    Shape shape = indices.shape();
    shape[along.axis] = along.length;
    return expand(full({}, value, dtype), shape);
  }

  Tensor indices;
  AlongAttrs along;
};

void assign_rule(Vjp& c) {
  const Targets at = Targets::of(c);
  if (c.needs(0)) c.set(0, at.put(kAssign, c.g(), 0));
  if (!c.needs(2)) return;
  const int64_t trailing = at.indices.ndim() - at.along.axis - 1;
  const Tensor order = unsqueeze(arange(at.indices.shape(at.along.axis)), Dims(trailing, -1));
  const Tensor last = at.put(kAssign, at.everywhere(0, kInt64), order);
  c.set(2, where(at.take(last) == order, at.take(c.g()), 0));
}

void add_rule(Vjp& c) {
  if (c.needs(0)) c.set(0, c.g());
  if (c.needs(2)) c.set(2, Targets::of(c).take(c.g()));
}

void multiply_rule(Vjp& c) {
  const Targets at = Targets::of(c);
  const Tensor factors = conj(c.in(2));
  const DType dtype = factors.dtype();
  const Tensor product = at.put(kMultiply, at.everywhere(1, dtype), factors);
  if (c.needs(0)) c.set(0, c.g() * product);
  if (!c.needs(2)) return;
  // A zero cannot be divided out. Beside one other zero, that one's derivative still counts.
  const Tensor is_zero = factors == 0;
  const Tensor nonzero = where(is_zero, 1, factors);
  const Tensor count = at.take(at.put(kAdd, at.everywhere(0, kInt64), cast(is_zero, kInt64)));
  const Tensor other_zero =
      at.take(at.put(kAdd, at.everywhere(0, dtype), where(is_zero, factors, 0))) - factors;
  const Tensor beside_zero = at.take(at.put(kMultiply, at.everywhere(1, dtype), nonzero)) *
                             where(count == 1, 1, where(count == 2, other_zero, 0));
  c.set(2,
        at.take(c.g() * conj(c.in(0))) * where(is_zero, beside_zero, at.take(product) / nonzero));
}

// Equal extremes share the gradient.
void extremum_rule(Vjp& c) {
  const Targets at = Targets::of(c);
  Tensor stays = c.in(0) == c.out();
  if (c.attrs.as<PutAlongAttrs>().include_self == 0) stays = at.put(kAssign, stays, false);
  const Tensor wins = c.in(2) == at.take(c.out());
  const Tensor count = at.put(kAdd, cast(stays, kInt64), cast(wins, kInt64));
  const Tensor share = c.g() / cast(where(count == 0, 1, count), c.g().dtype());
  if (c.needs(0)) c.set(0, where(stays, share, 0));
  if (c.needs(2)) c.set(2, where(wins, at.take(share), 0));
}

constexpr ValueSet kOperands = input(0) | input(1) | input(2);

const OpDef kAssign{
    .name = "put_along",
    .infer = infer_like_input,
    .linear_in = {input(0) | input(2)},
    .axes = {.indices = cell(0)},
    .saves = {input(1), 0, input(1)},
    .vjp = assign_rule,
};

const OpDef kAdd{
    .name = "put_along_add",
    .infer = infer_like_input,
    .linear_in = {input(0) | input(2)},
    .axes = {.indices = cell(0)},
    .saves = {0, 0, input(1)},
    .vjp = add_rule,
};

const OpDef kMultiply{
    .name = "put_along_multiply",
    .infer = infer_like_input,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .saves = {input(1) | input(2), 0, kOperands},
    .vjp = multiply_rule,
};

OpDef extremum_op(const char* name) {
  return {.name = name,
          .infer = infer_like_input,
          .axes = {.indices = cell(0)},
          .saves = {kOperands | output(), 0, kOperands | output()},
          .vjp = extremum_rule};
}
const OpDef kMax = extremum_op("put_along_max");
const OpDef kMin = extremum_op("put_along_min");

Tensor combine(const Tensor& x, const Targets& at, const Tensor& values, ScatterReduce reduce,
               bool include_self) {
  const auto starting_from = [&](int neutral) {
    return include_self ? x : at.put(kAssign, x, neutral);
  };
  switch (reduce) {
    case ScatterReduce::kAdd:
      return at.put(kAdd, starting_from(0), values);
    case ScatterReduce::kMultiply:
      return at.put(kMultiply, starting_from(1), values);
    case ScatterReduce::kMax:
      return at.put(kMax, x, values, include_self);
    case ScatterReduce::kMin:
      return at.put(kMin, x, values, include_self);
    case ScatterReduce::kMean: {
      // Narrow dtypes could hold neither the total nor the count.
      const DType dtype = x.dtype();
      const DType wide = is_integer(dtype) ? kInt64 : is_half(dtype) ? kFloat32 : dtype;
      const auto total = [&](const Tensor& own, const Tensor& terms) {
        return combine(own, at, terms, ScatterReduce::kAdd, include_self);
      };
      const Tensor sum = total(cast(x, wide), cast(values, wide));
      const Tensor count = cast(total(at.everywhere(1, kInt64), ones({}, kInt64)), wide);
      return cast(is_integer(dtype) ? floor_divide(sum, count) : sum / count, dtype);
    }
    case ScatterReduce::kAssign:
      break;
  }
  return at.put(kAssign, x, values);
}

void check_dtypes(const Tensor& x, const Tensor& values, ScatterReduce reduce) {
  check(values.dtype() == x.dtype(), kOp, "the values are {}, not {}", values.dtype(), x.dtype());
  const bool orders = reduce == ScatterReduce::kMax || reduce == ScatterReduce::kMin;
  check_type(
      x.dtype() == kBool ? reduce == ScatterReduce::kAssign : !orders || !is_complex(x.dtype()),
      kOp, "{} values have no such reduction", x.dtype());
}

Tensor values_for(const Shape& shape, const Tensor& values, bool broadcast) {
  const bool is_cut = !broadcast && values.numel() != 1 && values.ndim() == shape.size();
  const Tensor used = is_cut ? corner_of(values, shape) : values;
  check(is_cut ? used.shape() == shape : broadcasts_to(used.shape(), shape), kOp,
        "values of shape {} do not fit indices of shape {}", values.shape(), shape);
  return used;
}

ScatterReduce reduction_named(std::string_view name) {
  if (name == "assign") return ScatterReduce::kAssign;
  if (name == "add" || name == "sum") return ScatterReduce::kAdd;
  if (name == "mul" || name == "multiply" || name == "prod") return ScatterReduce::kMultiply;
  if (name == "mean") return ScatterReduce::kMean;
  if (name == "amax") return ScatterReduce::kMax;
  check(name == "amin", {},
        "reduce is 'assign', 'add', 'sum', 'mul', 'multiply', 'prod', 'mean', 'amax' or 'amin', "
        "not '{}'",
        name);
  return ScatterReduce::kMin;
}

Tensor scatter_reduce(const Tensor& x, int64_t axis, const Tensor& index, const Operand& values,
                      std::string_view reduce, bool include_self) {
  return put_along_axis(x, index, values, axis,
                        {reduction_named(reduce), include_self, /*broadcast=*/false});
}

const Exports kExports{
    "tensor.manipulation",
    {
        {"put_along_axis",
         +[](const Tensor& x, const Tensor& indices, const Operand& values, int64_t axis,
             std::string_view reduce, bool include_self, bool broadcast) {
           return put_along_axis(x, indices, values, axis,
                                 {reduction_named(reduce), include_self, broadcast});
         },
         "arr|input, indices, values, axis|dim, reduce='assign', include_self=True, broadcast=True",
         kFunction | kMethod | kInPlaceMethod,
         "A copy of `arr` with `values` written where take_along_axis would read.\n\n"
         "Of repeats the last wins, unless `reduce` is 'add', 'mul', 'mean', 'amax' or 'amin'. "
         "These count the old element too, unless include_self=False."},
        {"scatter_reduce", &scatter_reduce, "input, dim, index, src, reduce, *, include_self=True",
         kFunction | kMethod,
         "put_along_axis without broadcasting: `reduce` is 'sum', 'prod', 'mean', 'amax' or "
         "'amin'."},
        {"scatter_add",
         +[](const Tensor& x, int64_t axis, const Tensor& index, const Operand& values) {
           return scatter_reduce(x, axis, index, values, "sum", /*include_self=*/true);
         },
         "input, dim, index, src", kFunction | kMethod | kInPlace,
         "A copy of `input` with each element of `src` added at its index along `dim`."},
        {"scatter_along_dim",
         +[](const Tensor& x, int64_t axis, const Tensor& index, const Operand& values,
             std::optional<std::string_view> reduce) {
           return scatter_reduce(x, axis, index, values, reduce.value_or("assign"),
                                 /*include_self=*/true);
         },
         "x|input, dim, index, src|value, reduce=None, out=None",
         kInPlaceMethod,
         "The second form of scatter.",
         {.overload_of = "scatter", .selected_by = "dim"}},
    },
};

const OpDef kPutAlongAxis = composite("put_along_axis");

}  // namespace

Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values, int64_t axis,
                      const PutOptions& options) {
  const auto body = [&](const Tensor& x, const Tensor& values) {
    const int along = existing_axis(x, axis, kOp);
    const Shape shape = shape_along(x, indices, along, options.broadcast, kOp);
    check_dtypes(x, values, options.reduce);
    const Tensor part = corner_of(x, shape, along);
    const Targets at{expand(cast(indices, kInt64), shape), {along, x.shape(along)}};
    check(part.shape() == at.everywhere(0, kBool).shape(), kOp,
          "indices of shape {} do not match the shape {}", indices.shape(), x.shape());
    Tensor combined = combine(part, at, values_for(shape, values, options.broadcast),
                              options.reduce, options.include_self);
    if (part.shape() == x.shape()) return combined;
    Tensor whole = clone(x);
    corner_of(whole, shape, along).copy_(combined);
    return whole;
  };
  const Tensor terms =
      values.is_tensor() ? values.tensor() : number_for(values.scalar(), x.dtype(), kOp);
  return as_one_op(kPutAlongAxis, x, terms, body);
}

}  // namespace oarlock
