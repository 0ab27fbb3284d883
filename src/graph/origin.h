// Where in the user's program an op was called. Origins are noted only while a tool is on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/stack.h"
#include "op/op.h"

namespace oarlock {

struct Origin {
  std::string_view layer;  // As in "Net.encoder.layers.2.attn".
  Stack stack;             // Under the profiler alone, at most the innermost line.
  // For an op of a gradient rule: the op that the user called, whose Layer and stack it shares.
  std::string_view gradient_of;
};
// Origins are interned, and never freed. Number 0 is the empty origin.
const Origin& origin_at(OriginId id);

// The context of the ops that this thread is running.
struct Activity {
  enum class Kind : uint8_t { kForward, kBackward, kOptimizerStep };

  Kind kind = Kind::kForward;
  bool is_hidden = false;              // The ops are a debugging tool's own.
  const std::string* layer = nullptr;  // From intern_path().
  const detail::Node* rule = nullptr;  // The node whose rule or hooks are running.
  const Tensor* parameter = nullptr;   // The parameter that an optimizer is updating.
};
const Activity& current_activity();

// Sets one member of this thread's activity for as long as it lives.
template <auto kMember>
class ActivityScope {
 public:
  using Value = std::remove_cvref_t<decltype(Activity().*kMember)>;

  explicit ActivityScope(Value value) : outer_(std::exchange(member(), value)) {}
  ActivityScope(const ActivityScope&) = delete;
  ActivityScope& operator=(const ActivityScope&) = delete;
  ~ActivityScope() { member() = outer_; }

 private:
  static Value& member() { return const_cast<Activity&>(current_activity()).*kMember; }

  Value outer_;
};
using KindScope = ActivityScope<&Activity::kind>;
using LayerScope = ActivityScope<&Activity::layer>;
using RuleScope = ActivityScope<&Activity::rule>;
using ParameterScope = ActivityScope<&Activity::parameter>;
struct HiddenOps : ActivityScope<&Activity::is_hidden> {
  HiddenOps() : ActivityScope(true) {}
};

// An interned copy of `path`, which is never freed.
const std::string* intern_path(std::string_view path);

OriginId current_origin();
// Whether the profiler alone reads C++ stacks, which takes microseconds for each op.
void set_profiler_reads_native_stacks(bool reads);

// "file:line" of the innermost call, or nothing.
std::string location_of(const Origin& origin);
// Lines that name the Layer and the innermost call. Each starts with a line break.
std::string describe_briefly(const Origin& origin);
// The same, with the whole stack.
std::string describe_fully(const Origin& origin);

}  // namespace oarlock
