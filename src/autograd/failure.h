#pragma once

#include <string>

#include "graph/node.h"

namespace oarlock {

// Names the node in whose turn a pass failed, and its forward call or the way to learn that.
std::string describe_failed(const Node& node);

}  // namespace oarlock
