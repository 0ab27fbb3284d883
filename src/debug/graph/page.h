#pragma once

#include "debug/graph/findings.h"

namespace oarlock::debug {

// One HTML file that needs no other.
std::string make_page(const Graph& graph, const Selection& selection, const Findings& findings,
                      const std::string& timestamp);

}  // namespace oarlock::debug
