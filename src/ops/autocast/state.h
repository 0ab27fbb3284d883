// This thread's autocast policy. one_op.h casts operands by it, and transforms/autocast.h sets it.
#pragma once

#include <utility>

#include "core/thread_state.h"
#include "graph/origin.h"

namespace oarlock {

// Equal policies have one address, and are never freed. Null stands for no casts.
inline const CastPolicy* current_cast_policy() { return thread_state.cast_policy; }

inline bool autocasts() {
  return thread_state.cast_policy != nullptr && !current_activity().is_hidden;
}

// Drops the cached casts of this thread's weights: all, or those made inside a static function.
void forget_weight_casts();
void forget_deferred_weight_casts();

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

}  // namespace oarlock
