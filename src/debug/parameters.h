// The parameters of the process, by name.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "graph/leaf.h"

namespace oarlock::debug {

using NamedParameter = std::pair<std::string, Tensor>;  // As in "Net.head.weight".

// Adds a way to find parameters: there is one for C++ layers, and one for the interpreter's.
class ParameterSource {
 public:
  using List = void (*)(std::vector<NamedParameter>& found);
  explicit ParameterSource(List list);

 private:
  friend std::vector<NamedParameter> live_parameters();

  List list_;
  const ParameterSource* next_;
};

// One that is shared appears once.
std::vector<NamedParameter> live_parameters();
// "the parameter Net.head.weight", or what else is known of a leaf.
std::string describe_leaf(const GradSlot* slot);

}  // namespace oarlock::debug
