// The messages of a .pdmodel file, as they are. They refer to its bytes.
#pragma once

#include <string_view>

#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

// Each parameter of an op has a list of variables.
using Slots = std::map<std::string_view, std::vector<std::string_view>>;

struct OpDesc {
  std::string_view type;
  Slots inputs;  // With the attributes that name variables.
  Slots outputs;
  Json attributes = Json::object();
};

struct VarDesc {
  std::string_view name;
  std::optional<Type> type;  // Absent if it is neither a tensor nor an array of them.
  bool persistable = false;
  bool stop_gradient = false;
};

struct BlockDesc {
  std::vector<VarDesc> variables;
  std::vector<OpDesc> ops;
};

std::vector<BlockDesc> read_program_desc(std::string_view bytes);

}  // namespace oarlock::program::paddle_format
