// What the guards around forward code leave on the nodes that are made under them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/tools.h"
#include "graph/node.h"

namespace oarlock {
namespace debug {

struct Mark {
  std::string dump_directory;
  bool dumps_values = false;
  std::optional<int> log_level;

  bool operator==(const Mark&) const = default;
};

// Gives `node` the marks of the guards that this thread has open.
void mark(Node& node);
// The innermost guard's is last.
std::span<const Mark> marks_of(const Node& node);

}  // namespace debug

struct detail::Marks {
  std::vector<debug::Mark> list;
  ToolUse use{kMarkedNodes};
};

}  // namespace oarlock
