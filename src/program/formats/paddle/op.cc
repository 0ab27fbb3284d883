#include "program/formats/paddle/op.h"

#include <fmt/ranges.h>

#include "program/formats/paddle/words.h"

namespace oarlock::program::paddle_format {
namespace {

// They choose among Paddle's kernels, or are notes for its tools. Those of fused activations and of
// quantization count only beside a switch that kNeutral refuses.
constexpr std::string_view kHarmless =
    "exhaustive_search force_cpu force_fp32_output fuse_alpha fuse_beta fuse_brelu_threshold "
    "in_dtype infer_flags is_test op_callstack op_device op_namescope op_role op_role_var "
    "origin_id out_threshold persistable place place_type scale_in scale_in_eltwise scale_out "
    "scale_weights scale_x scale_y stop_gradient struct_name use_addto use_cudnn use_mkldnn "
    "use_onednn with_quant_attr workspace_size_mb x_data_format y_data_format";

// Paddle's optimizer sets these. They are accepted as long as they are off.
constexpr std::string_view kNeutral =
    "fuse_activation fuse_brelu fuse_relu fuse_relu_before_depthwise_conv fuse_residual_connection "
    "fuse_with_relu fused_reshape_out fused_reshape_x fused_reshape_y fused_transpose_out "
    "fused_transpose_x fused_transpose_y mkldnn_data_type onednn_data_type use_quantizer";

bool is_harmless(std::string_view name, const Json& value) {
  static const auto& harmless = *new auto(words_of(kHarmless));
  static const auto& neutral = *new auto(words_of(kNeutral));
  const bool is_off = value == false || value == Json("") || value == "float32" || value.empty();
  return std::ranges::count(harmless, name) > 0 ||
         (is_off && std::ranges::count(neutral, name) > 0);
}

std::string spelled(const Json& value) {
  return fmt::format("{:.40}", value.dump(-1, ' ', true, Json::error_handler_t::replace));
}

std::map<std::string_view, Rule> make_table() {
  std::map<std::string_view, Rule> table;
  for (const auto part : {array_rules, creation_rules, elementwise_rules, indexing_rules,
                          layer_rules, reduction_rules, shape_rules, vision_rules}) {
    for (const Rule& rule : part()) {
      for (const std::string_view name : words_of(rule.ops)) {
        check(table.emplace(name, rule).second, name, "has two rules");
      }
    }
  }
  return table;
}

}  // namespace

Value Op::operator[](std::string_view key) {
  ignore(key);
  if (const auto found = operands_.find(key); found != operands_.end()) return found->second;
  const auto found = operation_.attributes.find(key);
  return found == operation_.attributes.end() ? Value() : Value::of(*found);
}

Value Op::get(std::string_view key, const Value& fallback) {
  const Value value = (*this)[key];
  return value.is_empty() ? fallback : value;
}

Json Op::fixed(std::string_view key) {
  const std::optional<Json> literal = (*this)[key].scalar().literal();
  check(literal.has_value(), {}, "'{}' is computed, and must be a constant", key);
  return *literal;
}

bool Op::flag(std::string_view key, bool fallback) {
  const Json value = fixed(key);
  return value.is_null() ? fallback : value.get<bool>();
}

int64_t Op::integer(std::string_view key, int64_t fallback) {
  const Json value = fixed(key);
  return value.is_null() ? fallback : rounded(Value::of(value), kInt64).json.get<int64_t>();
}

double Op::real(std::string_view key, double fallback) {
  const Json value = fixed(key);
  return value.is_null() ? fallback : value.get<double>();
}

std::string Op::text(std::string_view key, std::string_view fallback) {
  const Json value = fixed(key);
  return value.is_null() ? std::string(fallback) : value.get<std::string>();
}

std::vector<int64_t> Op::integers(std::string_view key) {
  std::vector<int64_t> numbers;
  for (const Json& item : fixed(key)) {
    numbers.push_back(rounded(Value::of(item), kInt64).json.get<int64_t>());
  }
  return numbers;
}

void Op::require(std::string_view key, const Json& supported) {
  const Json value = fixed(key);
  check(value.is_null() || value == supported, {}, "{}={}", key, spelled(value));
}

Type Op::result_type(size_t i) const {
  const bool exists = i < operation_.results.size() && operation_.results[i] != kNoVariable;
  return exists ? model_.variables[operation_.results[i]].type : Type();
}

void Op::give(std::string_view function, const Arguments& arguments, int count) {
  for (Value& result : builder().call_for(count, function, arguments)) give(std::move(result));
}

void Op::give_list(std::string_view function, const Arguments& arguments) {
  give(builder().call_for(result_type(results.size()).count, function, arguments));
}

void Op::give_scalar(const Value& result) {
  if (!is_paddle2() || result_type().shape != Shape{1}) return give(result);
  if (!result.is_numbers()) return give("reshape", {result, Values{1}});
  give(Value::numbers(result.items, *result.type.dtype, /*is_vector=*/true));
}

void Op::check_nothing_skipped() const {
  std::vector<std::string> skipped;
  for (const auto& [key, value] : operands_) {
    if (!asked_.contains(key)) skipped.push_back(fmt::format("the operand '{}'", key));
  }
  for (const auto& [key, value] : operation_.attributes.get_ref<const Json::object_t&>()) {
    if (asked_.contains(key) || is_harmless(key, value)) continue;
    skipped.push_back(fmt::format("{}={}", key, spelled(value)));
  }
  if (!skipped.empty()) {
    fail(ErrorKind::kInvalidArgument, {}, "{}", fmt::format("{}", fmt::join(skipped, ", ")));
  }
}

void Rule::operator()(Op& op) const {
  if (body != nullptr) return body(op);
  std::vector<std::string_view> words = words_of(call.empty() ? operands : call);
  if (call.empty()) words.insert(words.begin(), op.name);
  Arguments arguments;
  for (const std::string_view word : std::span(words).subspan(1)) {
    const size_t equals = word.find('=');
    const bool is_named = equals != std::string_view::npos;
    arguments.emplace_back(word.substr(0, is_named ? equals : 0),
                           op[word.substr(is_named ? equals + 1 : 0)]);
  }
  op.give(words[0], arguments, results);
}

const std::map<std::string_view, Rule>& rules() {
  static const auto& table = *new auto(make_table());  // Usable until the process ends.
  return table;
}

}  // namespace oarlock::program::paddle_format
