// Reductions, scans and orders.
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

Value axes_of(Op& op) {
  const Value axes = op["axis"];
  if (op.flag("reduce_all") || axes.is_empty()) return {};
  // Passes find layer norm by its last axis.
  const bool is_last = axes.items.size() == 1 && op["x"].is_last_axis(axes.items[0].json);
  return is_last ? Values{-1} : axes;
}

void reduce(Op& op) {
  const Value x = op["x"];
  Arguments arguments{x, axes_of(op), {"keepdim", op["keepdim"]}};
  const Value dtype = op["dtype"];
  if (op.name == "sum") {
    // Paddle 2 gives a code, and leaves int32 as it is.
    const bool is_declared = op.is_paddle2() && (dtype.json != -1 || x.type.dtype == kInt32);
    const Value declared = is_declared ? op.result_type().dtype.value_or(kFloat32) : Value();
    arguments.emplace_back("dtype", op.is_paddle2() ? declared : dtype);
  }
  op.give_scalar(op.call(op.name, arguments));
}

void position_of_extreme(Op& op) {
  const Value axis = op["axis"];
  op.give_scalar(op.call(
      op.name, {op["x"], op.flag("flatten") ? Value() : axis, op["keepdims"], op["dtype"]}));
}

void norm(Op& op) {
  op.ignore("epsilon");  // It only keeps Paddle's gradient finite at zero.
  const Value axis = op["axis"];
  const bool is_whole = op.flag("asvector");
  const Value x = is_whole ? op.call("flatten", {op["x"]}) : op["x"];
  const Value length = op.call("norm", {x, op["porder"], is_whole ? 0 : axis, op["keepdim"]});
  const bool regains_axes = is_whole && op.flag("keepdim");
  op.give_scalar(regains_axes ? op.call("reshape", {length, Values(op["x"].rank(), 1)}) : length);
}

void scan(Op& op) {
  op.require("exclusive", false);
  op.require("reverse", false);
  const Value axis = op[op.name == "cumsum" ? "axis" : "dim"];
  const Value x = op["x"];
  const bool keeps_dtype = x.type.dtype && is_integer(*x.type.dtype);
  op.give(op.name, {x, op.flag("flatten") ? Value() : axis, keeps_dtype ? *x.type.dtype : Value()});
}

void argsort(Op& op) {
  const Value order = op.call("argsort", {op["x"], op["axis"], op["descending"], op["stable"]});
  op.give("take_along_axis", {op["x"], order, op["axis"], false});
  op.give(order);
}

void unique(Op& op) {
  for (const char* key : {"return_index", "return_inverse", "return_counts"}) op.ignore(key);
  op.require("is_sorted", true);
  const std::vector<int64_t> axes = op.integers("axis");
  op.give("unique", {op["x"], true, true, true, axes.empty() ? Value() : axes[0], op["dtype"]}, 4);
}

}  // namespace

std::vector<Rule> reduction_rules() {
  return {
      {"all amax amin any logsumexp max mean min prod sum", "x axis", reduce},
      {"argmax argmin", "x axis", position_of_extreme},
      {"frobenius_norm", "x axis",
       [](Op& op) {
         op.give_scalar(op.call("norm", {op["x"], "fro", axes_of(op), op["keepdim"]}));
         op.ignore("dtype");
       }},
      {"p_norm", "x", norm},
      {"cumsum cumprod", "x axis", scan},
      {"argsort", "x", argsort},
      {"topk", "x k", "topk x k axis largest sorted", 2},
      {"unique", "x", unique},
  };
}

}  // namespace oarlock::program::paddle_format
