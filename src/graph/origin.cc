#include "graph/origin.h"

#include <deque>
#include <set>
#include <unordered_map>

#include "core/tools.h"
#include "core/upcalls.h"
#include "graph/node.h"

namespace oarlock {
namespace {

constinit thread_local Activity thread_activity;
std::atomic<bool> profiler_reads_native_stacks = false;

// All texts of an origin are interned, so their addresses tell origins apart.
struct ByAddresses {
  size_t operator()(const Origin* origin) const {
    size_t hash = std::hash<const void*>()(origin->layer.data());
    for (const SourceLine* line : origin->stack) hash = hash * 31 + std::hash<const void*>()(line);
    return hash * 31 + std::hash<const void*>()(origin->gradient_of.data());
  }
  bool operator()(const Origin* a, const Origin* b) const {
    return a->layer.data() == b->layer.data() && a->stack == b->stack &&
           a->gradient_of.data() == b->gradient_of.data();
  }
};

// mutex_of() guards it.
struct Table {
  std::deque<Origin> origins{1};
  std::unordered_map<const Origin*, OriginId, ByAddresses, ByAddresses> ids{{&origins[0], 0}};
  std::set<std::string, std::less<>> paths;
};
Table& table = *new Table;

OriginId intern(Origin origin) {
  const std::lock_guard lock(mutex_of(&table));
  if (const auto found = table.ids.find(&origin); found != table.ids.end()) return found->second;
  const auto id = static_cast<OriginId>(table.origins.size());
  table.ids.emplace(&table.origins.emplace_back(std::move(origin)), id);
  return id;
}

std::string describe_context(const Origin& origin) {
  std::string text;
  if (!origin.gradient_of.empty()) {
    text += fmt::format("\n  It is part of the gradient of {}.", origin.gradient_of);
  }
  if (!origin.layer.empty()) text += fmt::format("\n  Layer: {}", origin.layer);
  return text;
}

}  // namespace

const Origin& origin_at(OriginId id) {
  const std::lock_guard lock(mutex_of(&table));
  return table.origins[id];
}

const Activity& current_activity() { return thread_activity; }

const std::string* intern_path(std::string_view path) {
  const std::lock_guard lock(mutex_of(&table));
  const auto found = table.paths.find(path);
  return &*(found != table.paths.end() ? found : table.paths.emplace(path).first);
}

OriginId current_origin() {
  const Activity& activity = thread_activity;
  if (const Node* node = activity.rule) {
    Origin origin = origin_at(node->origin);
    if (origin.gradient_of.empty()) origin.gradient_of = *intern_path(node->name());
    return intern(std::move(origin));
  }
  Origin origin;
  if (activity.layer != nullptr) origin.layer = *activity.layer;
  const size_t depth = is_on(kOpByOp) ? kDeepestStack : 1;
  if (!interpreter.read_stack(depth, origin.stack) && (depth > 1 || profiler_reads_native_stacks)) {
    origin.stack = native_stack(depth, /*with_own_frames=*/false);
  }
  return intern(std::move(origin));
}

void set_profiler_reads_native_stacks(bool reads) { profiler_reads_native_stacks = reads; }

std::string location_of(const Origin& origin) {
  return origin.stack.empty() ? "" : location_of(*origin.stack.front());
}

std::string describe_briefly(const Origin& origin) {
  const size_t depth = std::min<size_t>(origin.stack.size(), 1);
  return describe_context(origin) +
         format_stack({origin.stack.begin(), origin.stack.begin() + depth});
}

std::string describe_fully(const Origin& origin) {
  return describe_context(origin) + format_stack(origin.stack);
}

}  // namespace oarlock
