// The parsed form of the exports of op/function_def.h, which explains their syntax. The bindings,
// the type stubs, the API reference and saved programs all read these schemas, and no other list.
//
// Reading order: op/function_def.h, this file, schema_parser.cc, python/bindings/functions/.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "op/function_def.h"

namespace oarlock {

// Who takes an argument: the C++ function, or the bindings.
enum class Role : uint8_t { kPassed, kName, kOut, kDevice, kRequiresGrad, kPinMemory };

// Where Paddle reads one parameter differently from others of its type.
enum class Reading : uint8_t {
  kUsual,
  kWholeFloat,   // `whole_float`: an integer may be a float without a fraction.
  kNumericText,  // `numeric_text`: a number may be a string, such as 'inf'.
  kArrays,       // `arrays`: a list of tensors may hold arrays and lists too.
  kOneOrList,    // `one_or_list`: a list of tensors may be a single tensor.
  // `no_grad`: a number may not be a tensor that needs a gradient, since Paddle refuses or
  // differentiates that. Other numbers take such a tensor as a constant, as in Paddle.
  kNoGrad,
};

// The views point into the export's signature, which is a string literal.
struct Parameter {
  std::string_view name;
  std::vector<std::string_view> aliases;
  Role role = Role::kPassed;
  ValueType type = ValueType::kNone;  // Set if the role is kPassed.
  bool is_optional = false;           // The C++ type is a std::optional.
  Reading reading = Reading::kUsual;
  std::optional<Literal> default_value;
  bool keyword_only = false;
  bool variadic = false;  // `*name`: a list of tensors, given as the remaining arguments.

  bool has_keyword(std::string_view keyword) const;
};

struct Schema {
  static constexpr int kMaxParameters = 16;

  void operator()(ForeignCall& call) const { def(call); }
  // The name without its qualifier: "add" for "sparse.add".
  std::string_view short_name() const { return name.substr(name.rfind('.') + 1); }
  bool is_storable() const { return (flags & kNotStorable) == 0; }
  // The index of the parameter with this name or alias, or -1.
  int find(std::string_view keyword) const;

  FunctionDef def;
  std::string_view name;
  std::string_view module;  // Empty if the function is in none.
  uint32_t flags = 0;
  std::vector<Parameter> parameters = {};
  std::vector<int> passed = {};  // The indices of the parameters that the C++ function takes.
  ValueType result = ValueType::kNone;
  std::string_view result_tuple = {};  // The name of the named tuple, if the result is one.
  std::vector<std::string_view> result_names = {};
  std::vector<std::string_view> other_names = {};
  std::string_view overload_of = {};
  int selected_by = -1;  // The index of the parameter that selects this overload.
};

// Every function, in order of name. The first call parses the exports, and raises InvalidArgument,
// naming the export, if one is malformed.
const std::vector<Schema>& schemas();
// Null if there is no such function.
const Schema* find_schema(std::string_view name);

Schema parse_schema(const FunctionDef& row, std::string_view module);
// For a function that has no export, so the parameters have no types. `name` is for errors.
std::vector<Parameter> parse_parameters(std::string_view name, std::string_view signature);

}  // namespace oarlock
