#include "program/formats/oarlock/vocabulary.h"

#include <fmt/ranges.h>

#include "core/check.h"
#include "program/formats/oarlock/upgraders.h"

namespace oarlock::program::oarlock_format {
namespace {

FunctionTable make_upgraders() {
  FunctionTable table;
  for (const auto rows : {tensor_upgraders, nn_upgraders}) {
    for (const FunctionDef& row : rows()) {
      Function function = function_of(parse_schema(row, ""));
      function.name = function.name.substr(0, function.name.find('@'));
      check(table.emplace(row.name, std::move(function)).second, row.name, "has two upgraders");
    }
  }
  return table;
}

const FunctionTable& upgraders() {
  static const auto& table = *new auto(make_upgraders());  // Usable until the process ends.
  return table;
}

FunctionTable make_vocabulary() {
  FunctionTable table = upgraders();
  for (const auto& [name, function] : functions()) table.emplace(stored_name(name), function);
  return table;
}

// What a file may hold for a parameter. These spellings are part of signatures.txt.
const char* stored_type(ValueType type) {
  switch (type) {
    case ValueType::kNone:
      return "None";
    case ValueType::kTensor:
      return "Tensor";
    case ValueType::kTensors:
      return "Tensor[]";
    case ValueType::kOperand:
      return "Operand";
    case ValueType::kScalar:
      return "Scalar";
    case ValueType::kInt:
      return "int";
    case ValueType::kFloat:
      return "float";
    case ValueType::kBoolean:
      return "bool";
    case ValueType::kText:
      return "str";
    case ValueType::kDType:
      return "DType";
    case ValueType::kInts:
    case ValueType::kIntOrList:
      return "int[]";
    case ValueType::kFloats:
      return "float[]";
    case ValueType::kLiteral:
      return "Literal";
    case ValueType::kTensorOrTuple:
      return "Tensor|Tensor[]";
  }
  return "";
}

}  // namespace

const FunctionTable& vocabulary() {
  static const auto& table = *new auto(make_vocabulary());  // Usable until the process ends.
  return table;
}

std::string stored_name(std::string_view name) {
  std::string stored(name);
  for (int revision = 2; upgraders().contains(stored); ++revision) {
    stored = fmt::format("{}@{}", name, revision);
  }
  return stored;
}

std::vector<std::string> signatures() {
  std::vector<std::string> lines;
  for (const auto& [name, function] : vocabulary()) {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : function.parameters) {
      std::string& text = parameters.emplace_back(parameter.name);
      if (function.result) text = fmt::format("{} {}", stored_type(parameter.type), text);
      if (parameter.default_value) text += '=' + to_string(*parameter.default_value);
    }
    lines.push_back(fmt::format("{}({})", name, fmt::join(parameters, ", ")));
    if (function.result) lines.back() += fmt::format(" -> {}", stored_type(*function.result));
  }
  return lines;
}

}  // namespace oarlock::program::oarlock_format
