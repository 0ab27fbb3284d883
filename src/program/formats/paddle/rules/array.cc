// Lists and arrays of tensors, and ops that only pass a value on.
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

void split_list(Op& op) {
  const Value list = op["x"];
  check(list.is_list(), {}, "its operand is no list");
  op.results = list.items;
}

void item_of_list(Op& op) {
  const Value list = op["x"];
  const int64_t index = op.integer("index", 0);
  check(list.is_list() && index >= 0 && index < std::ssize(list.items), {}, "index={}", index);
  op.give(list.items[index]);
}

void pass_on(Op& op) {
  const Value x = op["x"];
  op.ignore("output");
  op.give(x.type.kind == Type::Kind::kArray ? op.call("array.copy", {x}) : op.builder().copy_of(x));
}

void select_input(Op& op) {
  const Value choices = op["x"];
  check(choices.items.size() == 2, {}, "it has {} choices", choices.items.size());
  Json blocks = Json::array();
  for (const int i : {1, 0}) {
    blocks.push_back(
        op.builder().block(0, [&](const Values&) { return Values{choices.items[i]}; }));
  }
  op.results = op.builder().call_for(1, "control.cond", {op["mask"]}, std::move(blocks));
}

void array_length(Op& op) {
  Value length = op.call("array.length", {op["array"]});
  length.kind = Value::Kind::kPlain;
  op.give(Value::numbers({length}, kInt64, /*is_vector=*/true));
}

}  // namespace

std::vector<Rule> array_rules() {
  return {
      {"builtin.combine", "*", [](Op& op) { op.give(op["*"]); }},
      {"builtin.split", "x", split_list},
      {"builtin.slice", "x", item_of_list},
      {"assign", "x", pass_on},
      {"assign_out_", "x output", pass_on},
      {"share_data share_data_", "x", [](Op& op) { op.give(op.builder().detached(op["x"])); }},
      {"select_input", "", select_input},
      {"assert", "cond data",
       [](Op& op) {
         op.ignore("data");
         op.ignore("summarize");
         op.give("size.require", {"!=", op["cond"].scalar(), 0, "an assertion of the model"}, 0);
       }},
      {"create_array", "",
       [](Op& op) {
         op.ignore("dtype");
         op.give("array.create", {});
       }},
      {"array_length", "array", array_length},
      {"array_read", "array i",
       [](Op& op) {
         op.give("array.read", {op["array"], op["i"].scalar()});
       }},
      {"slice_array_dense", "array starts",
       [](Op& op) {
         op.give("array.read", {op["array"], op["starts"].scalar()});
       }},
      {"array_write_", "array x i",
       [](Op& op) {
         op.give("array.write", {op["array"], op["i"].scalar(), op["x"]}, 0);
         op.give(op["array"]);
       }},
      {"array_to_tensor", "array", "array.join array axis use_stack", 2},
  };
}

}  // namespace oarlock::program::paddle_format
