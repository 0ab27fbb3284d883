#pragma once

#include <string>

namespace oarlock::debug {

// One of the two is empty.
struct Picture {
  std::string svg;
  std::string why_not;
};

// Runs Graphviz's `dot`, for a limited time.
Picture lay_out(const std::string& dot);

}  // namespace oarlock::debug
