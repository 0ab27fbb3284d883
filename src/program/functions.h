// What a step can call: every storable function of op/schema.h, and the builtins, which only
// programs have (operators, subscripts, arithmetic on sizes, and control flow).
#pragma once

#include <functional>
#include <map>

#include "op/schema.h"
#include "program/definition.h"

namespace oarlock::program {

class Call;

struct Function {
  std::string name;
  std::vector<Parameter> parameters;  // Only those that reach C++.
  std::function<void(Call&)> body;
  std::optional<ValueType> result = std::nullopt;  // A builtin declares no types.
  int block_count = 0;
};

using FunctionTable = std::map<std::string, Function, std::less<>>;

// Under today's names. Each file format translates its own names to these.
const FunctionTable& functions();

Function function_of(const Schema& schema);

}  // namespace oarlock::program
