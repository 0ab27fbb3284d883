// Parses a row's signature, and checks it against the row's C++ function.
#include <algorithm>
#include <charconv>

#include "core/check.h"
#include "op/schema.h"

namespace oarlock {
namespace {

constexpr std::pair<std::string_view, Role> kServed[] = {
    {"name", Role::kName},
    {"out", Role::kOut},
    {"device", Role::kDevice},
    {"requires_grad", Role::kRequiresGrad},
    {"pin_memory", Role::kPinMemory},
};

struct ReadingName {
  std::string_view name;
  Reading reading;
};
constexpr ReadingName kReadings[] = {
    {"whole_float", Reading::kWholeFloat}, {"numeric_text", Reading::kNumericText},
    {"arrays", Reading::kArrays},          {"one_or_list", Reading::kOneOrList},
    {"no_grad", Reading::kNoGrad},
};

bool is_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

// Recursive descent. Spaces count, so that signatures are written in one style.
class Parser {
 public:
  Parser(std::string_view function, std::string_view text)
      : function_(function), text_(text), rest_(text) {}

  std::vector<Parameter> parameters() {
    std::vector<Parameter> list;
    if (rest_.empty()) return list;
    list.reserve(std::ranges::count(rest_, ',') + 1);
    bool keyword_only = false;
    do {
      const bool has_star = !keyword_only && accept("*");
      const bool is_marker = has_star && accept(", ");
      Parameter next = parameter();
      next.keyword_only = keyword_only || is_marker;
      next.variadic = has_star && !is_marker;
      keyword_only |= has_star;
      check_follows(list, next);
      list.push_back(std::move(next));
    } while (accept(", "));
    return list;
  }

  void named_results(Schema& schema) {
    if (!accept(" -> ")) return;
    schema.result_tuple = word();
    expect(accept("("), "'('");
    do {
      schema.result_names.push_back(word());
    } while (accept(", "));
    expect(accept(")"), "')'");
  }

  std::vector<std::string_view> dotted_names() {
    std::vector<std::string_view> names;
    if (rest_.empty()) return names;
    do {
      const char* start = rest_.data();
      accept(".");
      do {
        word();
      } while (accept("."));
      names.emplace_back(start, rest_.data());
    } while (accept(", "));
    return names;
  }

  void finish() const { expect(rest_.empty(), "', ' or the end"); }

 private:
  bool accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(bool is_there, const char* wanted) const {
    check(is_there, function_, "expected {} at column {} of \"{}\"", wanted,
          text_.size() - rest_.size() + 1, text_);
  }
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  std::string_view word() {
    const size_t length = std::ranges::find_if_not(rest_, is_word_character) - rest_.begin();
    expect(length > 0 && rest_[0] > '9', "a name");
    return take(length);
  }

  Parameter parameter() {
    Parameter result;
    result.name = word();
    while (accept("|")) result.aliases.push_back(word());
    for (const auto& [name, role] : kServed) {
      if (name == result.name) result.role = role;
    }
    if (accept(": ")) {
      const std::string_view name = word();
      const auto* found = std::ranges::find(kReadings, name, &ReadingName::name);
      check(found != std::end(kReadings), function_, "there is no reading '{}'", name);
      result.reading = found->reading;
    }
    if (accept("=")) result.default_value = literal();
    return result;
  }

  void check_follows(const std::vector<Parameter>& earlier, const Parameter& next) const {
    for (const Parameter& other : earlier) {
      const auto is_taken = [&](std::string_view keyword) { return other.has_keyword(keyword); };
      check(!is_taken(next.name) && std::ranges::none_of(next.aliases, is_taken), function_,
            "'{}' and '{}' have the same keyword", other.name, next.name);
      check(!other.default_value || next.default_value || next.keyword_only || next.variadic,
            function_, "'{}' needs a default, since '{}' has one", next.name, other.name);
    }
  }

  Literal literal() {
    using Kind = Literal::Kind;
    if (accept("None")) return {};
    if (accept("True")) return {.kind = Kind::kNumber, .number = true};
    if (accept("False")) return {.kind = Kind::kNumber, .number = false};
    if (accept("'")) {
      Literal text{.kind = Kind::kText, .text = std::string(take(rest_.find('\'')))};
      expect(accept("'"), "a closing quote");
      return text;
    }
    if (!accept("[")) return {.kind = Kind::kNumber, .number = number()};
    Literal list{.kind = Kind::kList};
    while (!accept("]")) {
      expect(list.items.empty() || accept(", "), "', ' or ']'");
      list.items.push_back(literal());
    }
    return list;
  }

  Scalar number() {
    int64_t integer = 0;
    double real = 0;
    const auto as_integer = std::from_chars(rest_.begin(), rest_.end(), integer);
    const auto as_real = std::from_chars(rest_.begin(), rest_.end(), real);
    expect(as_real.ec == std::errc(), "a default");
    take(as_real.ptr - rest_.begin());
    const bool is_integer = as_integer.ec == std::errc() && as_integer.ptr == as_real.ptr;
    return is_integer ? Scalar(integer) : Scalar(real);
  }

  std::string_view function_;
  std::string_view text_;
  std::string_view rest_;
};

bool default_fits(const Literal& value, CppType cpp) {
  const auto is_list_of = [&](bool (Literal::*test)() const) {
    if (value.is_list()) return std::ranges::all_of(value.items, test);
    return value.is_none() || (value.*test)();
  };
  if (value.is_none() && cpp.is_optional) return true;
  switch (cpp.type) {
    case ValueType::kTensor:
    case ValueType::kTensors:
      return value.is_none();
    case ValueType::kInt:
    case ValueType::kBoolean:
      return value.is_integer();
    case ValueType::kText:
    case ValueType::kDType:
      return value.is_text();
    case ValueType::kInts:
    case ValueType::kIntOrList:
      return is_list_of(&Literal::is_integer);
    case ValueType::kFloats:
      return is_list_of(&Literal::is_number);
    case ValueType::kLiteral:
      return true;
    default:
      return value.is_number();
  }
}

void assign_types(Schema& schema) {
  for (int i = 0; i < std::ssize(schema.parameters); ++i) {
    const Parameter& parameter = schema.parameters[i];
    if (parameter.role == Role::kPassed) schema.passed.push_back(i);
    check(parameter.role == Role::kPassed || parameter.default_value, schema.name,
          "'{}' needs a default", parameter.name);
  }
  const std::span<const CppType> types = schema.def.types.subspan(1);
  check(schema.passed.size() == types.size(), schema.name,
        "the signature ({}) passes {} arguments, and the C++ function takes {}",
        schema.def.signature, schema.passed.size(), types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    Parameter& parameter = schema.parameters[schema.passed[i]];
    parameter.type = types[i].type;
    parameter.is_optional = types[i].is_optional;
    check(!parameter.default_value || default_fits(*parameter.default_value, types[i]), schema.name,
          "the default of '{}' does not fit its C++ type", parameter.name);
    check(!parameter.variadic || parameter.type == ValueType::kTensors, schema.name,
          "'*{}' must be a list of tensors", parameter.name);
  }
  schema.result = schema.def.types[0].type;
}

void check_flags(const Schema& schema) {
  const auto has = [&](uint32_t flags) { return (schema.flags & flags) != 0; };
  const ValueType first = schema.parameters.empty() ? ValueType::kNone : schema.parameters[0].type;
  const bool takes_tensor_first =
      first == ValueType::kTensor || first == ValueType::kOperand || first == ValueType::kTensors;
  check(!has(kFunction) || !schema.module.empty(), schema.name, "a public function needs a module");
  check(!has(kMethod) || takes_tensor_first, schema.name, "a method takes a tensor first");
  check(!has(kInPlace | kInPlaceMethod) ||
            (takes_tensor_first && schema.result == ValueType::kTensor),
        schema.name, "an in-place form takes a tensor first, and returns one");
  check(!has(kSpread) || std::ranges::count(schema.parameters, ValueType::kInts, &Parameter::type),
        schema.name, "kSpread needs a list of integers");
}

}  // namespace

std::vector<Parameter> parse_parameters(std::string_view name, std::string_view signature) {
  Parser parser(name, signature);
  std::vector<Parameter> parameters = parser.parameters();
  parser.finish();
  return parameters;
}

Schema parse_schema(const FunctionDef& row, std::string_view module) {
  Schema schema{.def = row, .name = row.name, .module = module, .flags = row.flags};
  Parser signature(row.name, row.signature);
  schema.parameters = signature.parameters();
  signature.named_results(schema);
  signature.finish();
  check(schema.parameters.size() <= Schema::kMaxParameters, row.name, "has more than {} parameters",
        Schema::kMaxParameters);
  assign_types(schema);
  check(schema.result_names.empty() || schema.result == ValueType::kTensors, row.name,
        "only a list of tensors can have names");
  check_flags(schema);

  Parser also(row.name, row.options.also);
  schema.other_names = also.dotted_names();
  also.finish();

  schema.overload_of = row.options.overload_of;
  if (!schema.overload_of.empty()) {
    schema.selected_by = schema.find(row.options.selected_by);
    const ValueType type =
        schema.selected_by < 0 ? ValueType::kNone : schema.parameters[schema.selected_by].type;
    check(type == ValueType::kInt || type == ValueType::kBoolean || type == ValueType::kTensor,
          row.name,
          "an overload is selected by an integer, bool or Tensor parameter, and '{}' is none",
          row.options.selected_by);
  }
  return schema;
}

}  // namespace oarlock
