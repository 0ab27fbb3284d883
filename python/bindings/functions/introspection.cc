// The schemas as Python data, for the generators of stubs and documentation, and for tests.
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/functions/function.h"

namespace oarlock::python {
namespace {

// The types of the parameters that the bindings serve.
const char* served_type(const Schema& schema, Role role) {
  if (role == Role::kName) return "str";
  if (role == Role::kDevice) return "Place | str";
  if (role == Role::kOut)
    return schema.result == ValueType::kTensors ? "Sequence[Tensor]" : "Tensor";
  return "builtins.bool";
}

nb::dict describe_parameter(const Signature& signature, size_t i) {
  const Parameter& parameter = signature.schema.parameters[i];
  const bool is_served = parameter.role != Role::kPassed;
  nb::dict facts;
  facts["name"] = parameter.name;
  facts["aliases"] = parameter.aliases;
  facts["type"] =
      is_served ? served_type(signature.schema, parameter.role) : python_type(parameter.type);
  if (parameter.reading == Reading::kOneOrList) facts["type"] = "Tensor | Sequence[Tensor]";
  facts["served"] = is_served;
  facts["keyword_only"] = parameter.keyword_only;
  facts["variadic"] = parameter.variadic;
  if (parameter.default_value) {
    // A copy, since a default that is a list is shared by all calls.
    facts["default"] =
        nb::module_::import_("copy").attr("deepcopy")(nb::handle(signature.defaults[i]));
  }
  return facts;
}

nb::list paths_of(const Function& function) {
  nb::list paths;
  for (const auto& [scope, name] : public_names(function)) {
    paths.append(fmt::format("oarlock.{}{}{}", scope, scope.empty() ? "" : ".", name));
  }
  return paths;
}

nb::object text_or_none(std::string_view text) {
  return text.empty() ? nb::none() : nb::cast(text);
}

nb::dict describe(const Function& function) {
  const Schema& schema = function.schema();
  nb::list parameters;
  for (size_t i = 0; i < schema.parameters.size(); ++i) {
    parameters.append(describe_parameter(function.signature, i));
  }
  const std::string_view result =
      schema.result == ValueType::kTensors ? "list[Tensor]" : python_type(schema.result);
  const std::string module = module_of(function);
  nb::dict facts;
  facts["name"] = schema.name;
  facts["function"] = function.object;
  facts["module"] = text_or_none(module == "oarlock._C" ? "" : module);
  facts["doc"] = schema.def.doc;
  facts["paths"] = paths_of(function);
  facts["in_place_paths"] = nb::list();
  facts["storable"] = schema.is_storable();
  facts["overload_of"] = text_or_none(schema.overload_of);
  facts["parameters"] = parameters;
  facts["result"] = schema.result_tuple.empty() ? result : schema.result_tuple;
  facts["result_names"] = schema.result_names;
  return facts;
}

nb::list describe_all() {
  nb::list rows;
  for (const Function& function : all_functions()) {
    if (function.in_place) {  // It follows its plain form.
      rows[rows.size() - 1]["in_place_paths"] = paths_of(function);
    } else {
      rows.append(describe(function));
    }
  }
  return rows;
}

}  // namespace

const char* python_type(ValueType type) {
  switch (type) {
    case ValueType::kNone:
      return "None";
    case ValueType::kTensor:
      return "Tensor";
    case ValueType::kTensors:
      return "Sequence[Tensor]";
    case ValueType::kOperand:
      return "TensorLike";
    case ValueType::kScalar:
      return "ScalarLike";
    case ValueType::kInt:
      return "IntLike";
    case ValueType::kFloat:
      return "FloatLike";
    case ValueType::kBoolean:
      return "builtins.bool";
    case ValueType::kText:
      return "str";
    case ValueType::kDType:
      return "DTypeLike";
    case ValueType::kInts:
    case ValueType::kIntOrList:
      return "IntsLike";
    case ValueType::kFloats:
      return "FloatsLike";
    case ValueType::kLiteral:
      return "LiteralLike";
    case ValueType::kTensorOrTuple:
      break;
  }
  return "Any";  // A union would make every caller narrow the result.
}

void bind_introspection(nb::module_& module) {
  module.def("schemas", describe_all, nb::sig("def schemas() -> list[dict[str, Any]]"),
             "A dict for each row of the table of functions, in order of name.");
}

}  // namespace oarlock::python
