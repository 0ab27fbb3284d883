// What a dump says first: where the pass failed, where a NaN began, and who got no gradient.
#pragma once

#include "debug/graph/graph.h"
#include "debug/parameters.h"

namespace oarlock::debug {

struct Finding {
  std::string subject;
  std::string text;
  Health health;
  int vertex = -1;
};

struct Findings {
  // `error` is that of the pass, if it failed.
  Findings(const Graph& graph, const std::vector<NamedParameter>& parameters,
           const std::optional<std::string>& error);

  std::vector<Finding> of_pass;
  std::vector<Finding> of_parameters;  // Those whose gradient is absent, zero or not finite.
};

}  // namespace oarlock::debug
