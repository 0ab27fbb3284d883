// Autocast as a mode: while a thread has a policy, each op that reaches apply() gets cast operands.
#pragma once

#include "ops/autocast/state.h"

namespace oarlock {

// Returns the previous policy. With null, the thread also drops the cached casts of its weights.
const CastPolicy* exchange_cast_policy(const CastPolicy* policy);

// Restores the policy of a forward call, for user code that runs in backward.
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

// Spans the body of a static function. The casts that it cached must not outlive that call.
struct DeferredCastScope {
  DeferredCastScope() = default;
  DeferredCastScope(const DeferredCastScope&) = delete;
  DeferredCastScope& operator=(const DeferredCastScope&) = delete;
  ~DeferredCastScope() {
    if (thread_state.modes != nullptr) forget_deferred_weight_casts();
  }
};

}  // namespace oarlock
