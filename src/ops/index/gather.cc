#include "ops/index/gather.h"

#include <algorithm>

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/index/along.h"
#include "ops/shape/slicing.h"
#include "ops/sparse/row_sparse.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

Tensors common_indices(const Tensors& indices) {
  Shape shape;
  for (const Tensor& index : indices) {
    // An empty list of positions makes a tensor of floats.
    check_type(is_integer(index.dtype()) || (index.numel() == 0 && is_floating(index.dtype())),
               "index", "indices are integers, not {}", index.dtype());
    shape = broadcast_shapes(shape, index.shape(), "index");
  }
  Tensors result;
  for (const Tensor& index : indices) {
    const Tensor wide = cast(index, kInt64);
    result.push_back(wide.shape() == shape ? wide : expand(wide, shape));
  }
  return result;
}

Shape selected_shape(const Shape& shape, int64_t axis, int count, const Shape& index_shape) {
  Shape result(shape.begin(), shape.begin() + axis);
  result.append(index_shape.begin(), index_shape.end());
  result.append(shape.begin() + axis + count, shape.end());
  return result;
}

TensorRefs join(TensorRefs operands, const Tensors& indices) {
  operands.append(indices.begin(), indices.end());
  return operands;
}

Tensors saved_indices(const Vjp& c, int first) {
  Tensors indices;
  for (int i = first; i < c.input_count(); ++i) indices.push_back(c.in(i));
  return indices;
}

void infer_index(OpCall& call) {
  const Tensor& x = call.in(0);
  call.add_output(selected_shape(x.shape(), call.attrs.as<IndexAttrs>().axis,
                                 call.inputs.size() - 1, call.in(1).shape()),
                  x.dtype());
}

void index_rule(Vjp& c) {
  // 16-bit totals would stall after a few hundred repeats of an index.
  const Tensor total =
      empty_on(c.g().place(), c.shape(0), is_half(c.dtype(0)) ? kFloat32 : c.dtype(0)).copy_(0);
  put_slices(total, saved_indices(c, 1), c.g(),
             {.axis = c.attrs.as<IndexAttrs>().axis, .accumulate = 1});
  c.set(0, total);
}

const OpDef kIndex{
    .name = "index",
    .infer = infer_index,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0), .of = input(0)},
    .amp = {.aliases = "gather gather_nd index_select"},
    .saves = {inputs_from(1)},
    .vjp = index_rule,
};

// A row-sparse gradient is not differentiable, so a pass that will be differentiated gets the dense
// one.
void sparse_lookup_rule(Vjp& c) {
  if (!c.may_fuse()) return index_rule(c);
  const Tensor rows = flatten(c.in(1));
  const Shape& table = c.shape(0);
  c.set(0, copy_to_row_sparse(rows, reshape_exactly(c.g(), {rows.numel(), table[1]}), table[0]));
}

// The rule for rows of a matrix that is a leaf. No other rule takes a row-sparse gradient.
const OpDef kSparseLookup{
    .name = "sparse_lookup",
    .linear_in = {input(0)},
    .saves = {input(1)},
    .vjp = sparse_lookup_rule,
};

Tensor look_up_rows(const Tensor& table, const Tensor& rows, bool has_sparse_gradient) {
  constexpr IndexAttrs kAtRows{.axis = 0, .wrap_negative = 0};
  if (!has_sparse_gradient || !wants_grad({table}) || is_transformed()) {
    return apply(kIndex, {table, rows}, kAtRows);
  }
  Tensor picked = apply(kIndex, {make_alias(table), rows}, kAtRows);
  attach_rule(kSparseLookup, {table, rows}, kAtRows, picked);
  return picked;
}

// Whether each write is the last to its place, with axes to match the values written.
Tensor surviving_writes(const Shape& shape, const Tensors& indices, int64_t axis) {
  const Tensor order = reshape_exactly(arange(indices[0].numel()), indices[0].shape());
  const Tensor last =
      empty(Shape(shape.begin() + axis, shape.begin() + axis + indices.size()), kInt64);
  put_slices(last, indices, order, {0});
  const int64_t trailing = shape.size() - axis - indices.size();
  return unsqueeze(gather_slices(last, indices, {0}) == order, Dims(trailing, -1));
}

void index_put_rule(Vjp& c) {
  const IndexAttrs attrs = c.attrs.as<IndexAttrs>();
  const Tensors indices = saved_indices(c, 2);
  if (c.needs(0)) {
    const Tensor rest = attrs.accumulate != 0 ? c.g() : clone(c.g());
    if (attrs.accumulate == 0) put_slices(rest, indices, zeros({}, rest.dtype()), attrs);
    c.set(0, rest);
  }
  if (c.needs(1)) {
    const Tensor picked = gather_slices(c.g(), indices, {attrs.axis});
    c.set(1, attrs.accumulate != 0
                 ? picked
                 : where(surviving_writes(c.shape(0), indices, attrs.axis), picked, 0));
  }
}

const OpDef kIndexPut{
    .name = "index_put",
    .infer = [](OpCall& call) { call.set_kernel_dtype(call.in(0).dtype()); },
    .linear_in = {input(0) | input(1)},
    .axes = {.indices = cell(0), .of = input(0) | input(1)},
    .tags = kTakesLiterals,
    .writes = input(0),
    .saves = {inputs_from(2), inputs_from(2)},
    .vjp = index_put_rule,
};

// The same on a copy, for forward mode and vmap.
const OpDef kWithSlices{
    .name = "with_slices",
    .compose = [](Inputs inputs, Attrs attrs) -> Tensors {
      const Tensor result = clone(inputs[0]);
      TensorRefs operands = {result};
      for (int i = 1; i < inputs.size(); ++i) operands.push_back(inputs[i]);
      apply_all(kIndexPut, operands, attrs);
      return {result};
    },
    .linear_in = kIndexPut.linear_in,
    .axes = kIndexPut.axes,
    .amp = {AmpClass::kNever},
    .saves = kIndexPut.saves,
    .vjp = index_put_rule,
};

// take_along and add_along are adjoints. The two operands of each have one shape, except along the
// axis of take_along.
extern const OpDef kAddAlong;

void infer_take_along(OpCall& call) { call.add_output(call.in(1).shape(), call.in(0).dtype()); }
const OpDef kTakeAlong{
    .name = "take_along",
    .infer = infer_take_along,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .amp = {.aliases = "take_along_axis"},
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kAddAlong, {c.g(), c.in(1)}, c.attrs));
        },
};

void infer_add_along(OpCall& call) {
  const auto& [axis, length] = call.attrs.as<AlongAttrs>();
  Shape shape = call.in(0).shape();
  shape[axis] = length;
  call.add_output(shape, call.in(0).dtype());
}
const OpDef kAddAlong{
    .name = "add_along",
    .infer = infer_add_along,
    .linear_in = {input(0)},
    .axes = {.indices = cell(0)},
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kTakeAlong, {c.g(), c.in(1)}, c.attrs));
        },
};

// The attribute is the number of true elements.
const OpDef kNonzero{
    .name = "nonzero",
    .infer =
        [](OpCall& call) {
          call.add_output({call.attrs[0], call.in(0).ndim()}, kInt64);
        },
    .vjp = NoRule::kNotDifferentiable,
};

Tensor as_vector(const Tensor& index, std::string_view op) {
  const bool is_column = index.ndim() == 2 && index.shape(1) == 1;
  check(index.ndim() <= 1 || is_column, op, "the index has the shape {}, and is not a vector",
        index.shape());
  return is_column ? squeeze(index, {1}) : index;
}

void check_values(const Tensor& x, const Tensor& values, const Shape& shape, std::string_view op) {
  check(values.shape() == shape && values.dtype() == x.dtype(), op,
        "the values are {} of shape {}, not {} of shape {}", values.dtype(), values.shape(),
        x.dtype(), shape);
}

Tensor index_add_scaled(const Tensor& x, const Tensor& index, int64_t axis, const Tensor& values,
                        const Scalar& alpha) {
  return index_add(x, index, axis, alpha.to_complex() == 1.0 ? values : values * alpha);
}

TensorOrTuple coordinates(const Tensor& x, bool as_tuple) {
  if (as_tuple) return unbind(nonzero(x), 1);
  return nonzero(x);
}

TensorOrTuple select_or_find(const Tensor& condition, const std::optional<Operand>& x,
                             const std::optional<Operand>& y) {
  if (!x && !y) return coordinates(condition, /*as_tuple=*/true);
  check(x && y, "where", "give both x and y, or neither");
  return where(condition, *x, *y);
}

// Scales down, in place and outside the graph, the rows at `ids` whose p-norm is above `limit`.
void limit_row_norms(const Tensor& ids, const Tensor& weight, double limit, double p) {
  const AutoCastOff exact;
  const Tensor table = weight.detach();
  const Tensor rows = embedding(ids, table);
  const Tensor norms = norm(rows, p, {-1}, true);
  table.set({cast(ids, kInt64)}, where(norms > limit, rows * (limit / (norms + 1e-7)), rows));
}

Tensor embedding_with_options(const Tensor& ids, const Tensor& weight,
                              std::optional<int64_t> padding_idx, std::optional<double> max_norm,
                              double norm_type, bool sparse, bool scale_grad_by_freq) {
  if (max_norm) limit_row_norms(ids, weight, *max_norm, norm_type);
  Tensor rows = embedding(ids, weight, padding_idx, sparse);
  if (!scale_grad_by_freq || !may_be_differentiated({rows})) return rows;
  const AutoCastOff exact;
  const Tensor each = flatten(cast(ids, kInt64));
  const Tensor counts = index_add(zeros({weight.shape(0)}, kInt64), each, 0, ones_like(each));
  const Tensor constant = make_alias(rows);
  return constant + (rows - constant) / cast(unsqueeze(take(counts, ids), {-1}), rows.dtype());
}

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"gather",
         +[](const Tensor& x, const Tensor& index, std::optional<int64_t> axis) {
           return gather(x, index, axis.value_or(0));
         },
         "x|input, index, axis=None, name=None, out=None", kFunction | kMethod,
         "The slices of x at `index`, along `axis` (0 if None). A 0-d index drops the axis. "
         "gather(x, dim, index) is take_along_axis without broadcasting."},
        {"gather_along_dim",
         +[](const Tensor& x, int64_t dim, const Tensor& index) {
           return take_along_axis(x, index, dim, /*broadcast=*/false);
         },
         "x|input, dim, index, *, out=None",
         kInternal,
         "The second form of gather.",
         {.overload_of = "gather", .selected_by = "dim"}},
        {"index_add", &index_add_scaled,
         "x|input, index, axis|dim, value|source, alpha=1, name=None, *, out=None",
         kFunction | kMethod | kInPlace,
         "A copy of x with the slices of `value`, times `alpha`, added at `index`."},
        {"index_add_along_dim",
         +[](const Tensor& x, int64_t dim, const Tensor& index, const Tensor& source,
             const Scalar& alpha) { return index_add_scaled(x, index, dim, source, alpha); },
         "x|input, dim, index, source, alpha=1, *, out=None",
         kInPlaceMethod,
         "The second form of index_add.",
         {.overload_of = "index_add", .selected_by = "dim"}},
        {"take_along_axis",
         &take_along_axis,
         "arr|input, indices, axis|dim, broadcast=True, *, out=None",
         kFunction | kMethod,
         "One element for each index: its position along `axis`, and the index's own along the "
         "others.",
         {.also = "take_along_dim"}},
        {"scatter", &scatter, "x|input, index, updates, overwrite=True, name=None, out=None",
         kFunction | kMethod | kInPlace,
         "A copy of x with rows `index` replaced by `updates`. Of repeats the last wins; with "
         "overwrite=False they are summed. scatter(x, dim, index, src) is put_along_axis without "
         "broadcasting."},
    },
};

const Exports kSearchExports{
    "tensor.search",
    {
        {"index_select_along_dim",
         +[](const Tensor& x, int64_t dim, const Tensor& index) {
           return index_select(x, index, dim);
         },
         "x|input, dim, index, *, out=None",
         kInternal,
         "The second form of index_select.",
         {.overload_of = "index_select", .selected_by = "dim"}},
        {"index_select", &index_select, "x|input, index, axis|dim=0, name=None, *, out=None",
         kFunction | kMethod, "The slices of x at a vector of indices, along `axis`."},
        {"nonzero", &coordinates, "x|input, as_tuple=False, *, out=None", kFunction | kMethod,
         "The coordinates of the non-zero elements: one row each, or a tuple with a vector per "
         "axis."},
        {"where", &select_or_find, "condition, x|input=None, y|other=None, name=None, *, out=None",
         kFunction | kMethod,
         "x where `condition` holds, else y. Without them, the coordinates where it holds."},
    },
};

const Exports kInputExports{
    "nn.functional.input",
    {
        {"embedding", &embedding_with_options,
         "x|input, weight, padding_idx=None, max_norm=None, norm_type=2.0, sparse=False, "
         "scale_grad_by_freq=False, name=None",
         kFunction,
         "The rows of `weight` at the integer ids x, along a new last axis.\n\n"
         "The id `padding_idx` gives zeros and gets no gradient. With `sparse`, a weight that is a "
         "leaf gets a row-sparse gradient, which holds only the rows that were looked up. "
         "With `max_norm`, those rows whose `norm_type`-norm is larger are first scaled down to "
         "it, in "
         "`weight` itself. `scale_grad_by_freq` divides a row's gradient by how often x names it."},
        {"one_hot", &one_hot, "x|input, num_classes=-1, name=None", kFunction,
         "A float32 row for each label, one at the label and zero elsewhere. -1 takes as many "
         "classes as the largest label needs."},
    },
};

}  // namespace

Tensor wide_copy(const Tensor& x) { return is_half(x.dtype()) ? cast(x, kFloat32) : clone(x); }

Tensor gather_slices(const Tensor& x, const Tensors& indices, IndexAttrs attrs) {
  const Tensors common = common_indices(indices);
  return apply(kIndex, join({x}, common), attrs);
}

void put_slices(const Tensor& x, const Tensors& indices, const Tensor& values, IndexAttrs attrs) {
  const Tensors common = common_indices(indices);
  const Shape shape = selected_shape(x.shape(), attrs.axis, common.size(), common[0].shape());
  check(broadcasts_to(values.shape(), shape), "index_put",
        "values of shape {} do not fit a selection of shape {}", values.shape(), shape);
  const bool recorded = begin_recorded_write(x, values, "index_put");
  const Tensor source =
      expand(may_share_memory(x, values) ? cast(clone(values), x.dtype()) : cast(values, x.dtype()),
             shape);
  const TensorRefs operands = join({x, source}, common);
  if (is_transformed()) return void(x.copy_(apply_composed(kWithSlices, operands, attrs)[0]));
  {
    const NoGrad no_grad;
    apply_all(kIndexPut, operands, attrs);
  }
  if (!recorded) return;
  const Tensor result = x.impl().base ? make_alias(x) : x;
  attach_rule(kIndexPut, operands, attrs, result);
  if (x.impl().base) take_history(x, result);
}

Tensor take(const Tensor& x, const Tensor& index, int64_t axis) {
  return gather_slices(x, {index}, {existing_axis(x, axis, "take")});
}

Tensor index_select(const Tensor& x, const Tensor& index, int64_t axis) {
  return gather_slices(x, {flatten(as_vector(index, "index_select"))},
                       {existing_axis(x, axis, "index_select")});
}

Tensor gather(const Tensor& x, const Tensor& index, int64_t axis) {
  return gather_slices(x, {as_vector(index, "gather")}, {existing_axis(x, axis, "gather")});
}

const OpDef kIndexAdd = composite("index_add");

Tensor index_add(const Tensor& x, const Tensor& index, int64_t axis, const Tensor& values) {
  const auto body = [&](const Tensor& x, const Tensor& index, const Tensor& values) {
    const int along = existing_axis(x, axis, "index_add");
    check_values(x, values, selected_shape(x.shape(), along, 1, index.shape()), "index_add");
    const Tensor result = wide_copy(x);
    put_slices(result, {index}, values, {.axis = along, .accumulate = 1});
    return cast(result, x.dtype());
  };
  return as_one_op(kIndexAdd, x, index, values, body);
}

Shape shape_along(const Tensor& x, const Tensor& indices, int axis, bool broadcast,
                  std::string_view op) {
  check(indices.ndim() == x.ndim(), op, "indices of shape {} do not match the shape {}",
        indices.shape(), x.shape());
  check_type(is_integer(indices.dtype()), op, "indices are integers, not {}", indices.dtype());
  Shape shape = indices.shape();
  for (int other = 0; other < x.ndim(); ++other) {
    if (other == axis) continue;
    const int64_t size = x.shape()[other];
    const int64_t wanted = shape[other];
    check(broadcast ? wanted == size || wanted == 1 || size == 1 : wanted <= size, op,
          "indices of shape {} do not match the shape {}", indices.shape(), x.shape());
    if (broadcast && wanted == 1) shape[other] = size;
  }
  return shape;
}

Tensor corner_of(const Tensor& x, const Shape& shape, int whole_axis) {
  Tensor corner = x;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis != whole_axis && shape[axis] < x.shape()[axis])
      corner = narrow(corner, axis, 0, shape[axis]);
  }
  return corner;
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis, bool broadcast) {
  constexpr std::string_view kOp = "take_along_axis";
  const int along = existing_axis(x, axis, kOp);
  Shape shape = shape_along(x, indices, along, broadcast, kOp);
  const Tensor source = corner_of(x, shape, along);
  const auto expanded = [](const Tensor& y, const Shape& to) {
    return y.shape() == to ? y : expand(y, to);
  };
  const Tensor positions = expanded(cast(indices, kInt64), shape);
  shape[along] = x.shape()[along];
  return apply(kTakeAlong, {expanded(source, shape), positions}, AlongAttrs{along, shape[along]});
}

const OpDef kScatter = composite("scatter", {AmpClass::kFloat32});

Tensor scatter(const Tensor& x, const Tensor& index, const Tensor& updates, bool overwrite) {
  const auto body = [&](const Tensor& x, const Tensor& index, const Tensor& updates) {
    const Tensor rows = as_vector(index, "scatter");
    const Shape shape = selected_shape(x.shape(), existing_axis(x, 0, "scatter"), 1, rows.shape());
    // Rows of `updates` beyond the last index are not used.
    const bool has_spare =
        rows.ndim() == 1 && updates.ndim() > 0 && updates.shape(0) > rows.numel();
    const Tensor values = has_spare ? narrow(updates, 0, 0, rows.numel()) : updates;
    check_values(x, values, shape, "scatter");
    const Tensor result = overwrite ? clone(x) : wide_copy(x);
    if (!overwrite) put_slices(result, {rows}, zeros({}, x.dtype()), {0});
    put_slices(result, {rows}, values, {.axis = 0, .accumulate = overwrite ? 0 : 1});
    return cast(result, x.dtype());
  };
  return as_one_op(kScatter, x, index, updates, body);
}

Tensor nonzero(const Tensor& x) {
  const Tensor mask = cast(x, kBool);
  const int64_t count = read_scalar(sum(mask)).to_int();
  return x.ndim() == 0 ? empty({count, 0}, kInt64) : apply(kNonzero, {mask}, Dims{count});
}

const OpDef kEmbedding =
    composite("embedding", {AmpClass::kFloat32, "lookup_table lookup_table_v2"});

Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx,
                 bool sparse) {
  // Casting the rows is cheaper than casting the table, and keeps a gradient sparse.
  const OperandCasts cast(kEmbedding, {weight});
  check(weight.ndim() == 2, "embedding", "the weight has the shape {}, not [rows, width]",
        weight.shape());
  const int64_t rows = weight.shape(0);
  const int64_t padding = padding_idx.value_or(0);
  check(!padding_idx || (padding >= -rows && padding < rows), "embedding",
        "padding_idx={} is outside a table of {} rows", padding, rows);
  const Tensor picked = look_up_rows(weight, common_indices({ids})[0], sparse && weight.is_leaf());
  if (!padding_idx) return cast(picked);
  return cast(
      where(unsqueeze(ids == (padding < 0 ? padding + rows : padding), {-1}), false, picked));
}

Tensor one_hot(const Tensor& labels, int64_t num_classes) {
  check_type(is_integer(labels.dtype()), "one_hot", "labels are integers, not {}", labels.dtype());
  if (num_classes == -1) num_classes = checked_add(read_scalar(max(labels)).to_int(), 1, "one_hot");
  check(num_classes > 0, "one_hot", "there are {} classes", num_classes);
  Shape shape = labels.shape();
  shape.push_back(num_classes);
  Tensor rows = zeros(shape, kFloat32);
  put_slices(reshape_exactly(rows, {labels.numel(), num_classes}),
             {arange(labels.numel()), flatten(labels)}, ones({}, kFloat32),
             {.axis = 0, .wrap_negative = 0});
  return rows;
}

}  // namespace oarlock
