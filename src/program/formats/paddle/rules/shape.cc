// Ops that read shapes, or rearrange elements.
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

void shape_of(Op& op) {
  const Value x = op["x"];
  const DType dtype = op.name == "shape" ? kInt32 : kInt64;
  if (x.type.has_free_rank) return op.give("cast", {op.call("shape", {x}), dtype});
  Values sizes;
  for (int axis = 0; axis < x.rank(); ++axis) sizes.push_back(op.builder().size(x, axis));
  op.give(Value::numbers(sizes, dtype, /*is_vector=*/true));
}

// reshape, squeeze and unsqueeze.
void change_shape(Op& op) {
  const Value x = op["x"];
  const Value argument = op.get(op.name == "reshape" ? "shape" : "axis", Values());
  const int rank = op.result_type().shape.size();
  if (x.is_numbers() && (rank == 1 || (rank == 0 && x.items.size() == 1))) {
    return op.give(Value::numbers(x.items, *x.type.dtype, rank == 1));
  }
  const Value result = op.call(op.name, {x, argument});
  op.name == "squeeze" ? op.give_scalar(result) : op.give(result);
}

// concat and stack.
void join(Op& op) {
  const Value parts = op["x"];
  const Value axis = op["axis"];
  const int rank = op.name == "stack" ? 0 : 1;
  Values numbers;
  const auto take = [&](const Value& part) {
    numbers.insert(numbers.end(), part.items.begin(), part.items.end());
    return part.is_sizes() && part.rank() == rank && std::ssize(numbers) <= Value::kMostNumbers;
  };
  if (parts.is_list() && !parts.is_empty() && std::ranges::all_of(parts.items, take)) {
    return op.give(Value::numbers(numbers, *parts.items[0].type.dtype, /*is_vector=*/true));
  }
  if (parts.type.kind != Type::Kind::kArray) return op.give(op.name, {parts, axis});
  op.give(op.builder().call_for(2, "array.join", {parts, axis.scalar(), op.name == "stack"})[0]);
}

void split(Op& op) {
  const Value count = op["num"];
  op.give_list("split", {op["x"], op.get("sections", count), op["axis"]});
}

void expand_as(Op& op) {
  const Value shape = op["target_shape"];
  op["y"].is_absent() ? op.give("expand", {op["x"], shape})
                      : op.give("expand_as", {op["x"], op["y"]});
}

void triangle(Op& op) {
  op.give(op.flag("lower", op.name == "tril") ? "tril" : "triu", {op["x"], op["diagonal"]});
}

void repeat_interleave(Op& op) {
  op.ignore("output_size");  // A hint.
  op.give("repeat_interleave", {op["x"], op["repeats"], op["axis"]});
}

}  // namespace

std::vector<Rule> shape_rules() {
  return {
      {"shape shape64", "x", shape_of},
      {"numel", "x", [](Op& op) { op.give_scalar(op.call("numel", {op["x"]})); }},
      {"reshape", "x shape", change_shape},
      {"squeeze unsqueeze", "x axis", change_shape},
      {"flatten", "x", "flatten x start_axis stop_axis"},
      {"transpose", "x", "transpose x perm"},
      {"concat stack", "x axis", join},
      {"split", "x sections axis", split},
      {"split_with_num", "x axis", split},
      {"unbind unstack", "x",
       [](Op& op) {
         op.ignore("num");
         op.give_list("unbind", {op["x"], op["axis"]});
       }},
      {"expand", "x shape"},
      {"expand_as", "x y", expand_as},
      {"tile", "x repeat_times"},
      {"broadcast_tensors meshgrid", "x", [](Op& op) { op.give_list(op.name, {op["x"]}); }},
      {"flip", "x", "flip x axis"},
      {"roll", "x shifts",
       [](Op& op) {
         op.give("roll", {op["x"], op["shifts"], op.get("axis", {})});
       }},
      {"tril triu", "x", triangle},
      {"repeat_interleave repeat_interleave_with_tensor_index", "x repeats", repeat_interleave},
      {"pad", "x pad_value", "pad x paddings value=pad_value"},
      {"pad3d", "x paddings", "pad x paddings mode pad_value data_format"},
  };
}

}  // namespace oarlock::program::paddle_format
