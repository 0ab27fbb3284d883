#include "ops/sparse/row_sparse.h"

#include "core/thread_state.h"
#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/index/gather.h"

namespace oarlock {
namespace {

constexpr IndexAttrs kAtRows{.axis = 0, .wrap_negative = 0};
constexpr IndexAttrs kAddAtRows{.axis = 0, .wrap_negative = 0, .accumulate = 1};

// Maps each index in a vector to its dense rank: the number of distinct smaller indices.
const OpDef kRankIndices{
    .name = "rank_indices",
    .infer = [](OpCall& call) { call.add_output(call.in(0).shape(), kInt64); },
    .vjp = NoRule::kNotDifferentiable,
};

Tensor fresh_copy(const Tensor& x, Place place) {
  return empty_on(place, x.shape(), x.dtype()).copy_(x.to(place));
}

// `count` rows, each the sum of the rows of `values` that have its position as their rank.
Tensor sum_by_rank(const Tensor& values, const Tensor& ranks, int64_t count) {
  Shape shape = values.shape();
  shape[0] = count;
  // 16-bit totals would stall after a few hundred repeats of an index.
  const DType wide = is_half(values.dtype()) ? kFloat32 : values.dtype();
  const Tensor totals = empty_on(values.place(), shape, wide).copy_(0);
  put_slices(totals, {ranks}, values, kAddAtRows);
  return cast(totals, values.dtype());
}

// Keeping the block's length needs no read on the host, which would end a static function's
// segment. The rows that merging frees then hold zeros, under indices that are listed anyway.
RowBlock merged(const Tensor& rows, const Tensor& values, bool keeps_length) {
  const Tensor ranks = apply(kRankIndices, {rows});
  const int64_t count =
      keeps_length || rows.numel() == 0 ? rows.numel() : read_scalar(max(ranks)).to_int() + 1;
  const Tensor distinct = clone(narrow(rows, 0, 0, count));
  put_slices(distinct, {ranks}, rows, kAtRows);
  return {distinct, sum_by_rank(values, ranks, count), !keeps_length};
}

const Exports kExports{
    {"to_dense", &to_dense, "self", kMethod,
     "The whole table that a row-sparse gradient stands for. A dense tensor gives itself."},
    {"values", &values_of, "self", kMethod,
     "The block of rows that a row-sparse gradient stores. Writing to it changes the gradient."},
    {"rows_of", &rows_of, "x", kInternal, "The indices of a row-sparse tensor."},
    {"merge_rows", &merge_rows, "x", kInternal, "A row-sparse tensor without repeated indices."},
};

}  // namespace

Tensor copy_to_row_sparse(const Tensor& rows, const Tensor& values, int64_t height) {
  const NoGrad no_grad;
  const Place place = values.place();
  return make_row_sparse({fresh_copy(rows, place), fresh_copy(values, place)}, height);
}

Tensor selected_rows(const Tensor& rows, const Tensor& values, int64_t height) {
  constexpr std::string_view kOp = "selected_rows";
  check_type(is_integer(rows.dtype()) && is_inexact(values.dtype()), kOp,
             "the indices must be integers and the values floating or complex, not {} and {}",
             rows.dtype(), values.dtype());
  check(rows.ndim() == 1 && values.ndim() > 0 && values.shape(0) == rows.numel(), kOp,
        "indices of shape {} are not one for each row of values of shape {}", rows.shape(),
        values.shape());
  check(height >= 0, kOp, "the height {} is negative", height);
  for (const int64_t row : rows.to_vector<int64_t>()) {
    if (row < 0 || row >= height) {
      fail(ErrorKind::kOutOfRange, kOp, "index {} is outside a table of {} rows", row, height);
    }
  }
  return copy_to_row_sparse(cast(rows, kInt64), values, height);
}

Tensor rows_of(const Tensor& x) { return clone(row_block(x, "rows").rows); }

Tensor values_of(const Tensor& x) { return row_block(x, "values").values.detach(); }

Tensor merge_rows(const Tensor& x) {
  const RowBlock& block = row_block(x, "merge_rows");
  if (block.merged) return clone(x);
  return make_row_sparse(merged(block.rows, block.values, thread_state.lazy != nullptr),
                         x.shape(0));
}

Tensor to_dense(const Tensor& x) {
  if (!x.is_selected_rows()) return x;
  Tensor dense = zeros_like(x);
  add_rows_into(dense, x);
  return dense;
}

Tensor add_row_sparse(const Tensor& x, const Tensor& y) {
  const RowBlock& first = row_block(x);
  const RowBlock& second = row_block(y);
  return make_row_sparse(
      merged(concat({first.rows, second.rows}), concat({first.values, second.values}), false),
      x.shape(0));
}

void add_rows_into(const Tensor& dense, const Tensor& x) {
  const NoGrad no_grad;
  const Tensor addend = is_half(x.dtype()) ? merge_rows(x) : x;
  const RowBlock& block = row_block(addend);
  put_slices(dense, {block.rows}, block.values, kAddAtRows);
}

Tensor listed_totals(const Tensor& x) {
  const RowBlock& block = row_block(x);
  if (block.merged) return block.values;
  const Tensor ranks = apply(kRankIndices, {block.rows});
  return gather_slices(sum_by_rank(block.values, ranks, ranks.numel()), {ranks}, kAtRows);
}

Tensor read_listed_rows(const Tensor& dense, const Tensor& x) {
  const NoGrad no_grad;
  return gather_slices(dense, {row_block(x).rows}, kAtRows);
}

}  // namespace oarlock
