#include "core/tools.h"

#include <array>
#include <bit>

#include "core/flags.h"
#include "core/locks.h"

namespace oarlock {

constinit std::atomic<ToolSet> detail::active_tools = 0;

namespace {

constinit std::array<std::atomic<int64_t>, std::bit_width(kAnyTool)> use_counts = {};

std::atomic<int64_t>& use_count(Tool tool) { return use_counts[std::countr_zero<ToolSet>(tool)]; }

}  // namespace

void update_tools() {
  const std::lock_guard lock(mutex_of(&use_counts));
  ToolSet tools = 0;
  for (size_t i = 0; i < use_counts.size(); ++i) tools |= use_counts[i] > 0 ? 1U << i : 0;
  if (flags::call_stack_level == 3 || flags::forward_stack_path.is_set()) tools |= kStacks;
  if (flags::check_nan_inf != 0) tools |= kNanCheck;
  if (flags::log_level > 0) tools |= kLog;
  if (flags::log_memory_stats != 0) tools |= kMemoryLog;
  detail::active_tools = tools;
}

ToolUse::ToolUse(Tool tool) : tool_(tool) {
  ++use_count(tool_);
  update_tools();
}

ToolUse::~ToolUse() {
  --use_count(tool_);
  update_tools();
}

}  // namespace oarlock
