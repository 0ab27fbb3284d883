// Ops that make tensors from numbers.
#include "core/shape.h"
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

DType dtype_of_result(Op& op) {
  const std::string name = op.text("dtype");
  if (!name.empty()) return dtype_from_name(name);
  const std::optional<DType> declared = op.result_type().dtype;
  check(declared.has_value(), {}, "its dtype is unknown");
  return *declared;
}

Shape shape_from(const std::vector<int64_t>& sizes) {
  check(sizes.size() <= kMaxRank, {}, "a shape has more than {} axes", kMaxRank);
  Shape shape;
  for (const int64_t size : sizes) shape.push_back(size);
  return shape;
}

bool suits_numbers(const Shape& shape) {
  return shape.size() <= 1 && checked_numel(shape) <= Value::kMostNumbers;
}

void full(Op& op) {
  const DType dtype = dtype_of_result(op);
  const Value value = rounded(op["value"].scalar(), dtype);
  if (op["shape"].literal() && value.literal()) {
    if (const Shape shape = shape_from(op.integers("shape")); suits_numbers(shape)) {
      return op.give(Value::numbers(Values(checked_numel(shape), value), dtype, !shape.empty()));
    }
  }
  op.give("full", {op.get("shape", Values()), value, dtype});
}

void full_int_array(Op& op) {
  op.give(Value::numbers(op["value"].items, dtype_of_result(op), /*is_vector=*/true));
}

void full_like(Op& op) {
  const DType dtype = dtype_of_result(op);
  op.give("full_like", {op["x"], rounded(op["value"].scalar(), dtype), dtype});
}

void full_batch_size_like(Op& op) {
  Value shape = op["shape"];
  const int64_t axis = op.integer("output_dim_idx", 0);
  check(axis >= 0 && axis < std::ssize(shape.items), {}, "output_dim_idx={}", axis);
  shape.items[axis] = op.builder().size(op["input"], op.integer("input_dim_idx", 0));
  const DType dtype = dtype_of_result(op);
  op.give("full", {shape, rounded(op["value"], dtype), dtype});
}

void assign_value(Op& op) {
  op.ignore("output");
  const DType dtype = dtype_of_result(op);
  const Shape shape = shape_from(op.integers("shape"));
  const Values values = op["values"].items;
  op.give(suits_numbers(shape) && checked_numel(shape) == std::ssize(values)
              ? Value::numbers(values, dtype, !shape.empty())
              : op.builder().constant(values, shape, dtype));
}

void arange(Op& op) {
  const DType dtype = dtype_of_result(op);
  op.give("arange", {op["start"], op["end"], op["step"], dtype});
}

void uniform(Op& op) {
  op.require("seed", 0);
  op.require("diag_num", 0);
  op.ignore("diag_step");
  op.ignore("diag_val");
  op.give("uniform", {op["shape"], dtype_of_result(op), op["min"], op["max"]});
}

void gaussian(Op& op) {
  op.require("seed", 0);
  op.give("gaussian", {op["shape"], op["mean"], op["std"], {"dtype", dtype_of_result(op)}});
}

}  // namespace

std::vector<Rule> creation_rules() {
  return {
      {"full", "", full},
      {"full_with_tensor", "value shape", full},
      {"full_int_array", "", full_int_array},
      {"full_like", "x value", full_like},
      {"full_batch_size_like", "input", full_batch_size_like},
      {"assign_value", "output", assign_value},
      {"arange", "start end step", arange},
      {"linspace", "start stop num", "linspace start stop num dtype"},
      {"eye", "num_rows num_columns", "eye num_rows num_columns dtype"},
      {"uniform", "shape min max", uniform},
      {"gaussian", "shape", gaussian},
  };
}

}  // namespace oarlock::program::paddle_format
