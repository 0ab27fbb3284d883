// Element-wise ops.
#include <cmath>
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

bool has_integers(const Type& type) { return type.dtype && is_integer(*type.dtype); }

// A constant of one element is passed as a number, if the other operand decides dtype and shape.
Value as_operand(const Value& x, const Value& other) {
  const bool yields =
      other.is_tensor() && x.type.dtype == other.type.dtype && x.rank() <= other.rank();
  return yields ? x.scalar() : x;
}

// Paddle 2 lines up the operand with fewer axes at `axis`, where NumPy uses the end.
void align(Op& op, Value& x, Value& y) {
  const int64_t axis = op.integer("axis", -1);
  const int64_t spare = std::abs(x.rank() - y.rank());
  if (axis == -1 || axis == spare || spare == 0) return;
  check(axis >= 0 && axis < spare, {}, "axis={}", axis);
  Value& shorter = x.rank() < y.rank() ? x : y;
  Values axes;
  for (int64_t i = 0; i < spare - axis; ++i) axes.emplace_back(shorter.rank() + i);
  shorter = op.call("unsqueeze", {shorter, axes});
}

std::optional<Value> on_sizes(Op& op, const Value& x, const Value& y) {
  static constexpr std::pair<std::string_view, std::string_view> kSymbols[] = {
      {"add", "+"},
      {"subtract", "-"},
      {"multiply", "*"},
      {"floor_divide", "//"},
      {"remainder", "%"}};
  const auto* found =
      std::ranges::find(kSymbols, op.name, [](const auto& row) { return row.first; });
  if (found == std::end(kSymbols) || !x.is_sizes() || !y.is_sizes() ||
      x.items.size() != y.items.size()) {
    return std::nullopt;
  }
  Values items;
  for (size_t i = 0; i < x.items.size(); ++i) {
    items.push_back(op.builder().calculate(x.items[i], found->second, y.items[i]));
  }
  return Value::numbers(items, std::max(*x.type.dtype, *y.type.dtype), x.rank() + y.rank() > 0);
}

void binary(Op& op) {
  Value x = op["x"];
  Value y = op["y"];
  align(op, x, y);
  if (const std::optional<Value> sizes = on_sizes(op, x, y)) return op.give(*sizes);
  Arguments arguments{as_operand(x, y), as_operand(y, x)};
  if (op.name == "divide" && has_integers(op.result_type())) arguments.emplace_back("trunc");
  op.give(op.name == "elementwise_pow" ? "pow" : op.name, arguments);
}

void binary_of_tensors(Op& op) {
  Value x = op["x"];
  Value y = op["y"];
  align(op, x, y);
  op.give(op.name, {x, y});
}

// In the dtype of x, as Paddle's kernels take it.
Value number_beside(const Value& x, const Value& number) {
  return has_integers(x.type) ? rounded(number.scalar(), *x.type.dtype) : number.scalar();
}

void scale(Op& op) {
  const Value x = op["x"];
  const Value factor = number_beside(x, op.get("scale", 1.0));
  const Value bias = number_beside(x, op.get("bias", 0.0));
  const bool is_after = op.flag("bias_after_scale", true);
  if (factor.json == 1 && bias.json == 0) return op.give(op.builder().copy_of(x));
  if (!x.is_sizes() || !factor.literal() || !bias.literal() || !is_after) {
    return op.give("scale", {x, factor, bias, is_after});
  }
  Values items = x.items;
  for (Value& item : items) {
    if (factor.json != 1) item = op.builder().calculate(item, "*", factor);
    if (bias.json != 0) item = op.builder().calculate(item, "+", bias);
  }
  op.give(Value::numbers(items, *x.type.dtype, x.rank() > 0));
}

void cast(Op& op) {
  const Value x = op["x"];
  const DType dtype = dtype_from_name(op.text("dtype"));
  if (x.is_sizes() && (dtype == kInt32 || dtype == kInt64)) {
    return op.give(Value::numbers(x.items, dtype, x.rank() > 0));
  }
  op.give("cast", {x, dtype});
}

void clip(Op& op) {
  const Value x = op["x"];
  // Paddle fills in a missing bound with the largest number of the dtype, as a float32.
  const auto bound = [&](const char* name) {
    const Value limit = number_beside(x, op[name]);
    const bool is_open = x.type.dtype == kInt32 && limit.json.is_number() &&
                         std::abs(limit.json.get<double>()) > INT32_MAX;
    return is_open ? Value() : limit;
  };
  op.give("clip", {x, bound("min"), bound("max")});
}

void round(Op& op) {
  const Value x = op["x"];
  const Value to_even = op.call("round", {x, op["decimals"]});
  if (!op.is_paddle2() || op.integer("decimals", 0) != 0) return op.give(to_even);
  // Paddle 2 rounds halves away from zero.
  const Value is_half = op.call("equal", {op.call("abs", {op.call("frac", {x})}), 0.5});
  op.give("where",
          {is_half, op.call("add", {op.call("trunc", {x}), op.call("sign", {x})}), to_even});
}

void power(Op& op) { op.give("pow", {op["x"], number_beside(op["x"], op["y"])}); }

void prelu(Op& op) {
  const Value x = op["x"];
  const std::string format = op.text("data_format", "NCHW");
  if (op.text("mode") != "element") {
    return op.give("prelu", {x, op.call("flatten", {op["alpha"]}), format});
  }
  op.give("where", {op.call("greater_than", {x, 0}), x, op.call("multiply", {x, op["alpha"]})});
}

// Paddle 2 stores these functions' constants, which no API of its own changes.
void fixed_activation(Op& op) {
  op.require("beta", 1);
  op.require("lambda", 20);
  op.require("offset", 3);
  op.require("scale", 6);
  op.require("threshold", 6);
  op.give(op.name, {op["x"]});
}

}  // namespace

std::vector<Rule> elementwise_rules() {
  return {
      {"abs acos acosh asin asinh atan atanh bitwise_not ceil cos cosh digamma erf erfinv exp "
       "expm1 "
       "floor isfinite isinf isnan lgamma log log10 log1p log2 logical_not reciprocal relu rsqrt "
       "sigmoid sign silu sin sinh softsign sqrt square tan tanh trunc",
       "x"},
      {"hardswish mish relu6 swish", "x", fixed_activation},
      {"celu", "x", "celu x alpha"},
      {"elu", "x", "elu x alpha"},
      {"gelu", "x", "gelu x approximate"},
      {"hardshrink", "x", "hardshrink x threshold"},
      {"hardsigmoid", "x", "hardsigmoid x slope offset"},
      {"hardtanh", "x", "hardtanh x t_min t_max"},
      {"leaky_relu", "x", "leaky_relu x negative_slope"},
      {"logit", "x", "logit x eps"},
      {"logsigmoid", "x", "log_sigmoid x"},
      {"round", "x", round},
      {"selu", "x", "selu x scale alpha"},
      {"softplus", "x", "softplus x beta threshold"},
      {"softshrink", "x", "softshrink x threshold"},
      {"stanh", "x", "stanh x scale_a scale_b"},
      {"swiglu", "x y"},
      {"tanh_shrink", "x", "tanhshrink x"},
      {"thresholded_relu", "x", "thresholded_relu x threshold value"},
      {"prelu", "x alpha", prelu},
      {"add bitwise_and bitwise_or bitwise_xor divide elementwise_pow equal floor_divide "
       "greater_equal greater_than less_equal less_than logical_and logical_or logical_xor maximum "
       "minimum multiply not_equal remainder subtract",
       "x y", binary},
      {"atan2 fmax fmin", "x y", binary_of_tensors},
      {"add_n", "x"},
      {"cast", "x", cast},
      {"clip", "x min max", clip},
      {"increment", "x",
       [](Op& op) {
         op.give("add", {op["x"], number_beside(op["x"], op["value"])});
       }},
      {"lerp", "x y weight"},
      {"masked_fill", "x mask value"},
      {"pow", "x", power},
      {"scale", "x scale", scale},
      {"where", "condition x y"},
  };
}

}  // namespace oarlock::program::paddle_format
