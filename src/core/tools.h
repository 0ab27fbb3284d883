// Which debugging tools are on, in the whole process. They share one word, so that the code which
// they watch pays one branch.
#pragma once

#include <atomic>
#include <cstdint>

namespace oarlock {

using ToolSet = uint32_t;
enum Tool : ToolSet {
  kStacks = 1 << 0,
  kNanCheck = 1 << 1,
  kLog = 1 << 2,
  kMemoryLog = 1 << 3,
  kMarking = 1 << 4,  // A guard marks the nodes that are made.
  kProfiler = 1 << 5,
  kMarkedNodes = 1 << 6,  // Marked nodes still exist.
};
// These need each op's values or node, so static functions run op by op under them.
inline constexpr ToolSet kOpByOp = kStacks | kNanCheck | kLog | kMemoryLog | kMarking;
inline constexpr ToolSet kOpTools = kOpByOp | kProfiler;
inline constexpr ToolSet kAnyTool = kOpTools | kMarkedNodes;

namespace detail {
extern constinit std::atomic<ToolSet> active_tools;
}

inline ToolSet active_tools() { return detail::active_tools.load(std::memory_order_relaxed); }
inline bool is_on(ToolSet tools) { return (active_tools() & tools) != 0; }

// Keeps a tool on for as long as it lives.
class ToolUse {
 public:
  explicit ToolUse(Tool tool);
  ToolUse(const ToolUse&) = delete;
  ToolUse& operator=(const ToolUse&) = delete;
  ~ToolUse();

 private:
  Tool tool_;
};

// Call after a flag has changed.
void update_tools();

}  // namespace oarlock
