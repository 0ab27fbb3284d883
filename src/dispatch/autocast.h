// This thread's autocast state. What is cast, and how, is up to ops/autocast/one_op.h.
#pragma once

#include <utility>

#include "core/tools.h"
#include "graph/origin.h"

namespace oarlock {

// Equal policies have one address, and are never freed. Null stands for no casts.
class CastPolicy;

namespace detail {
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const CastPolicy* cast_policy;
}

inline const CastPolicy* current_cast_policy() { return detail::cast_policy; }
// Returns the policy before. With null, the thread also lets go of the weights that it has cast.
const CastPolicy* exchange_cast_policy(const CastPolicy* policy);

inline bool autocasts() { return detail::cast_policy != nullptr && !current_activity().is_hidden; }

// For as long as this lives, ops take their operands as they are.
class AutoCastOff {
 public:
  AutoCastOff() = default;
  AutoCastOff(const AutoCastOff&) = delete;
  AutoCastOff& operator=(const AutoCastOff&) = delete;
  ~AutoCastOff() {
    if (outer_ != nullptr) [[unlikely]] {
      exchange_cast_policy(outer_);
    }
  }

 private:
  const CastPolicy* outer_ = std::exchange(detail::cast_policy, nullptr);
};

// Brings back the policy of a forward call, for user code that runs in backward.
class CastPolicyScope {
 public:
  explicit CastPolicyScope(const CastPolicy* policy)
      : is_needed_(policy != detail::cast_policy),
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

// apply_all() on cast operands. It lies in a higher layer, since casts are ops.
Tensors apply_with_casts(const OpDef& op, Inputs inputs, Attrs attrs);

}  // namespace oarlock
