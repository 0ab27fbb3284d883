// Slices, gathers and scatters.
#include "core/shape.h"
#include "program/formats/paddle/op.h"

namespace oarlock::program::paddle_format {
namespace {

// One of the bounds that an op has for its axes, as a number.
Value bound(Op& op, std::string_view key, size_t i) {
  const Value all = op[key];
  if (all.is_absent()) return {};
  Builder& builder = op.builder();
  if (all.is_tensor()) {
    const Value flat = op.call("reshape", {all, Values{-1}});
    return builder.calculate(op.call("operator.getitem", {flat, Values{i}}), "+", 0);
  }
  check(i < all.items.size(), {}, "'{}' is too short", key);
  const Value one = all.items[i].scalar();
  return one.is_tensor() ? builder.calculate(one, "+", 0) : rounded(one, kInt64);
}

Value slice_of(const Value& start, const Value& stop, const Value& step) {
  Value slice(0);
  slice.json = {{"slice", Json::array({start.json, stop.json, step.json})}};
  return slice;
}

// The op's bounds as a subscript. The axes in `dropped` get an integer.
Values subscript_of(Op& op, const char* steps, const std::vector<int64_t>& dropped) {
  const int rank = op["x"].rank();
  const std::vector<int64_t> axes = op.integers("axes");
  Values subscript;
  for (const char* key : {"starts", "ends", steps}) op.ignore(key);
  for (size_t i = 0; i < axes.size(); ++i) {
    check(rank > 0, {}, "its operand has no axes");
    const size_t axis = normalize_axis(axes[i], rank, {});
    check(axes[i] >= 0 || !op["x"].type.has_free_rank, {}, "the rank of its operand varies");
    subscript.resize(std::max(subscript.size(), axis + 1), slice_of({}, {}, {}));
    Value& entry = subscript[axis];
    entry = bound(op, "starts", i);
    if (std::ranges::count(dropped, axes[i]) > 0) continue;
    const Value step = bound(op, steps, i);
    const Value stop = bound(op, "ends", i);
    // Going down, Paddle 2 stops before the first element at -1.
    const bool goes_down = op.is_paddle2() && step.json.is_number() && step.json < 0;
    check(!goes_down || stop.literal(), {}, "it goes down to an end that is computed");
    const bool is_open = goes_down && stop.json == -1;
    entry = slice_of(entry, is_open ? Value() : stop, step);
  }
  return subscript;
}

std::optional<Value> slice_of_numbers(Op& op, const Value& x, bool drops) {
  if (!x.is_numbers() || x.rank() != 1 || !op["starts"].literal() || !op["ends"].literal())
    return {};
  const std::vector<int64_t> starts = op.integers("starts");
  const std::vector<int64_t> ends = op.integers("ends");
  if (op.integers("axes").size() != 1 || starts.size() != 1 || ends.size() != 1) return {};
  const int64_t count = std::ssize(x.items);
  const auto position = [&](int64_t i) {
    return std::clamp<int64_t>(i < 0 ? i + count : i, 0, count);
  };
  const int64_t first = position(starts[0]);
  const int64_t last = drops ? first + 1 : std::max(first, position(ends[0]));
  if (last > count) return {};
  return Value::numbers({x.items.begin() + first, x.items.begin() + last}, *x.type.dtype, !drops);
}

void slice(Op& op) {
  const Value x = op["x"];
  const std::vector<int64_t> dropped = op.integers("decrease_axis");
  if (x.type.kind == Type::Kind::kArray) {
    check(op.result_type().kind == Type::Kind::kTensor, {}, "it takes part of an array");
    op.ignore("axes");
    op.ignore("ends");
    return op.give("array.read", {x, bound(op, "starts", 0)});
  }
  std::optional<Value> part;
  if (op.name == "slice") part = slice_of_numbers(op, x, !dropped.empty());
  if (!part) part = op.call("operator.getitem", {x, subscript_of(op, "strides", dropped)});
  std::ssize(dropped) == x.rank() ? op.give_scalar(*part) : op.give(*part);
}

Value value_to_set(Op& op, const Value& x) {
  const Value shape = op["shape"];
  const Values values = op["values"].items;
  op.ignore("dtype");
  if (!op["value"].is_absent()) return op["value"];
  const DType dtype = x.type.dtype.value_or(kFloat32);
  if (values.size() == 1) return rounded(values[0], dtype);
  return op.call("reshape", {op.builder().constant(values, {std::ssize(values)}, dtype), shape});
}

void set_value(Op& op) {
  const Value x = op["x"];
  Values subscript = subscript_of(op, "steps", op.integers("decrease_axes"));
  subscript.resize(std::max<size_t>(subscript.size(), x.type.has_free_rank ? 0 : x.rank()),
                   slice_of({}, {}, {}));
  // New axes are counted among those that stay.
  for (const int64_t axis : op.integers("none_axes")) {
    auto entry = subscript.begin();
    for (int64_t kept = 0; entry != subscript.end() && kept < axis; ++entry) {
      if (entry->is_absent() || entry->json.contains("slice")) ++kept;
    }
    check(subscript.size() < size_t{2} * kMaxRank, {}, "it has too many new axes");
    subscript.emplace(entry);
  }
  // Passes know this pair of steps, so nothing may come between them.
  const Value value = op.builder().tensor_of(value_to_set(op, x));
  const Value copy = op.call("clone", {x});
  op.give("operator.setitem", {copy, subscript, value}, 0);
  op.give(copy);
}

void embedding(Op& op) {
  // These choose where the table lives and how its gradient is stored.
  for (const char* key : {"sparse", "is_distributed", "remote_prefetch", "trainer_id", "epmap",
                          "height_sections", "table_names", "slot"}) {
    op.ignore(key);
  }
  const int64_t padding = op.integer("padding_idx", -1);
  op.give("embedding", {op["x"], op["weight"], padding == -1 ? Value() : padding});
}

void one_hot(Op& op) {
  op.require("allow_out_of_range", false);
  op.require("dtype", "float32");
  op.give("one_hot", {op["x"], op["num_classes"]});
}

}  // namespace

std::vector<Rule> indexing_rules() {
  return {
      {"slice strided_slice", "x starts ends strides", slice},
      {"set_value", "x starts ends steps", set_value},
      {"set_value_with_tensor", "x value starts ends steps", set_value},
      {"gather", "x index axis",
       [](Op& op) {
         op.ignore("overwrite");  // For its gradient, which always adds up.
         op.give("gather", {op["x"], op["index"], op["axis"]});
       }},
      {"gather_nd index_sample", "x index"},
      {"index_select", "x index", "index_select x index axis"},
      {"take_along_axis", "x index",
       [](Op& op) {
         op.give("take_along_axis", {op["x"], op["index"], op["axis"], false});
       }},
      {"masked_select", "x mask"},
      {"nonzero", "x"},
      {"embedding", "x weight", embedding},
      {"one_hot", "x num_classes", one_hot},
      {"scatter", "x index updates", "scatter x index updates overwrite"},
      {"scatter_nd_add", "x index updates"},
      {"index_add", "x index value", "index_add x index axis value"},
      {"index_put", "x indices value", "index_put x indices value accumulate"},
      {"put_along_axis", "x index value",
       [](Op& op) {
         op.give("put_along_axis", {op["x"], op["index"], op["value"], op["axis"], op["reduce"],
                                    op["include_self"], false});
       }},
  };
}

}  // namespace oarlock::program::paddle_format
