#include <algorithm>

#include "core/log.h"
#include "debug/graph/dump.h"
#include "debug/graph/marks.h"
#include "graph/observer.h"
#include "lazy/op_queue.h"
#include "oarlock/debug.h"

namespace oarlock::debug {
namespace {

thread_local OpenGuards<Mark> open_marks;
thread_local std::weak_ptr<const detail::Marks> latest_marks;  // Nodes in a row share theirs.

template <class Setting>
std::shared_ptr<void> open_guard(OpenGuards<Setting>& guards, Setting setting, Tool tool) {
  struct State {
    std::shared_ptr<const Setting> setting;
    ToolUse use;
  };
  graph_break(kToolIsOn);
  return std::shared_ptr<State>(new State{guards.open(std::move(setting)), ToolUse(tool)});
}

int checked_level(int level, const char* guard) {
  check(level >= 0, guard, "a log level cannot be negative, got {}", level);
  return level;
}

LogLevels levels_of(const std::map<std::string, int>& module_levels) {
  constexpr std::array<std::string_view, kTopicCount> kNames = {"ops", "kernels", "backward"};
  LogLevels levels;
  for (const auto& [name, level] : module_levels) {
    const auto* found = std::ranges::find(kNames, name);
    check(found != kNames.end(), "vlog_guard",
          "there is no module '{}', only 'ops', 'kernels' and 'backward'", name);
    levels[found - kNames.begin()] = checked_level(level, "vlog_guard");
  }
  return levels;
}

}  // namespace

void mark(Node& node) {
  std::vector<Mark> list;
  for (const std::shared_ptr<const Mark>& mark : open_marks.list()) list.push_back(*mark);
  if (list.empty()) return;
  std::shared_ptr<const detail::Marks> marks = latest_marks.lock();
  if (!marks || marks->list != list) {
    marks.reset(new detail::Marks{std::move(list)});
    latest_marks = marks;
  }
  node.extras.make().marks = std::move(marks);
}

std::span<const Mark> marks_of(const Node& node) {
  const Extras* extras = node.extras.find();
  if (extras == nullptr || !extras->marks) return {};
  return extras->marks->list;
}

CaptureBackwardSubgraph::CaptureBackwardSubgraph(const std::string& directory, bool with_values)
    : Guard(open_guard(open_marks, {prepare_dump_directory(directory), with_values}, kMarking)) {}

VlogGuard::VlogGuard(int level)
    : VlogGuard({{"ops", level}, {"kernels", level}, {"backward", level}}) {}

VlogGuard::VlogGuard(const std::map<std::string, int>& module_levels)
    : Guard(open_guard(open_log_guards(), levels_of(module_levels), kLog)) {}

BackwardVlogGuard::BackwardVlogGuard(int level)
    : Guard(open_guard(open_marks, {.log_level = checked_level(level, "backward_vlog_guard")},
                       kMarking)) {}

}  // namespace oarlock::debug
