#include "dispatch/row_sparse.h"

#include <algorithm>

#include "core/row_block.h"
#include "dispatch/apply.h"
#include "op/attrs/copy.h"
#include "op/registry.h"

namespace oarlock {
namespace {

const OpHandle kCopy("copy");

// Whether the op maps each stored row by itself, and leaves the other rows zero: it is linear in
// the operand at `position`, and any other operand is a single number.
bool keeps_rows(const OpDef& op, Inputs inputs, int position) {
  if (!op.has(kTakesRowSparse) || std::ranges::count(op.linear_in, input(position)) == 0)
    return false;
  if (inputs.size() == 1) return true;
  const Tensor& factor = inputs[1 - position];
  return !factor.is_selected_rows() && factor.numel() == 1 &&
         factor.ndim() <= inputs[position].ndim();
}

// The position of the row-sparse operand, if the op may run on its block.
int linear_operand(const OpDef& op, Inputs inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].is_selected_rows()) continue;
    if (keeps_rows(op, inputs, i) && !wants_grad(inputs)) return i;
    break;
  }
  refuse_row_sparse(op.name);
}

TensorRefs with_values(Inputs inputs, int position) {
  TensorRefs operands;
  for (int i = 0; i < inputs.size(); ++i) {
    operands.push_back(i == position ? row_block(inputs[i]).values : inputs[i]);
  }
  return operands;
}

}  // namespace

Tensor apply_to_rows(const OpDef& op, Inputs inputs, Attrs attrs) {
  const int position = linear_operand(op, inputs);
  RowBlock block = row_block(inputs[position]);
  block.values = apply(op, with_values(inputs, position), attrs);
  // Rounding to integers does not commute with the sum over repeats.
  if (!is_inexact(block.values.dtype())) refuse_row_sparse("cast");
  if (const Place place = block.values.place(); block.rows.place() != place) {
    block.rows =
        apply(*kCopy, {block.rows},
              CopyAttrs{.dtype = static_cast<int64_t>(kInt64), .row_major = 1, .place = place.id});
  }
  return make_row_sparse(std::move(block), inputs[position].shape()[0]);
}

void apply_into_rows(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs) {
  const int position = linear_operand(op, inputs);
  if (!destination.is_selected_rows() ||
      !row_block(destination).rows.is_same(row_block(inputs[position]).rows)) {
    refuse_row_sparse(op.name);
  }
  bump_version(destination);
  apply_into(op, row_block(destination).values, with_values(inputs, position), attrs);
}

}  // namespace oarlock
