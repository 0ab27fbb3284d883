#include "dispatch/row_sparse.h"

#include "core/row_block.h"
#include "dispatch/apply.h"

namespace oarlock {
namespace {

// The public copy op lives in a higher layer. The attribute is the place.
const OpDef kMoveIndices{.name = "copy", .kind = OpKind::kElementwise, .infer = [](OpCall& call) {
                           call.place = {static_cast<uint8_t>(call.attrs[0])};
                           call.add_output(call.in(0).shape(), kInt64);
                         }};

bool is_linear_in(const OpDef& op, Inputs inputs, int position) {
  const std::string_view name = op.name;
  if (name == "copy" || name == "neg") return true;
  if (name != "multiply" && !(name == "divide" && position == 0)) return false;
  const Tensor& factor = inputs[1 - position];
  return !factor.is_selected_rows() && factor.numel() == 1 &&
         factor.ndim() <= inputs[position].ndim();
}

// The position of the row-sparse operand, if the op may run on its block.
int linear_operand(const OpDef& op, Inputs inputs) {
  for (int i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].is_selected_rows()) continue;
    if (is_linear_in(op, inputs, i) && !wants_grad(inputs)) return i;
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
    block.rows = apply(kMoveIndices, {block.rows}, Dims{place.id});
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
