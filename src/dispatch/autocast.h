// This thread's autocast state. What is cast, and how, is up to ops/autocast/one_op.h.
#pragma once

#include <utility>

#include "core/thread_state.h"
#include "graph/origin.h"

namespace oarlock {

// Equal policies have one address, and are never freed. Null stands for no casts.
inline const CastPolicy* current_cast_policy() { return thread_state.cast_policy; }
// Returns the policy before. With null, the thread also lets go of the weights that it has cast.
const CastPolicy* exchange_cast_policy(const CastPolicy* policy);

inline bool autocasts() {
  return thread_state.cast_policy != nullptr && !current_activity().is_hidden;
}

// For as long as this lives, ops take their operands as they are.
class AutoCastOff {
 public:
  AutoCastOff() {
    if (outer_ != nullptr) [[unlikely]] {
      ++thread_state.paused_cast_policies;
    }
  }
  AutoCastOff(const AutoCastOff&) = delete;
  AutoCastOff& operator=(const AutoCastOff&) = delete;
  ~AutoCastOff() {
    if (outer_ != nullptr) [[unlikely]] {
      --thread_state.paused_cast_policies;
      thread_state.cast_policy = outer_;
    }
  }

 private:
  const CastPolicy* outer_ = std::exchange(thread_state.cast_policy, nullptr);
};

// Brings back the policy of a forward call, for user code that runs in backward.
class CastPolicyScope {
 public:
  explicit CastPolicyScope(const CastPolicy* policy)
      : is_needed_(policy != thread_state.cast_policy),
        outer_(is_needed_ ? exchange_cast_policy(policy) : nullptr) {}
  CastPolicyScope(const CastPolicyScope&) = delete;
  CastPolicyScope& operator=(const CastPolicyScope&) = delete;
  ~CastPolicyScope() {
    if (is_needed_) exchange_cast_policy(outer_);
  }

 private:
  bool is_needed_;
  const CastPolicy* outer_;
};

// Lives while a static function's body runs, and then lets go of the weights that it has cast.
struct RecordedCasts {
  RecordedCasts() = default;
  RecordedCasts(const RecordedCasts&) = delete;
  RecordedCasts& operator=(const RecordedCasts&) = delete;
  ~RecordedCasts();
};

}  // namespace oarlock
