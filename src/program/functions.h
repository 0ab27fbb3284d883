// What a step can call: every exported function, and those that only programs have.
#pragma once

#include <functional>
#include <map>

#include "program/call.h"

namespace oarlock::program {

struct Function {
  struct Parameter {
    std::string name;
    std::optional<Argument> default_value;
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::function<void(Call&)> body;
  int block_count = 0;
};

// Stored files spell these names and those of the parameters, so none may change or go.
const std::map<std::string, Function, std::less<>>& functions();

}  // namespace oarlock::program
