// The settings of one thread that ops consult. A new thread starts with the defaults.
#pragma once

namespace oarlock {

class CastPolicy;
class LazyContext;
class Mode;

struct ThreadState {
  Mode* modes = nullptr;                    // The top of the stack; see dispatch/mode.h.
  LazyContext* lazy = nullptr;              // The static function that defers this thread's ops.
  const CastPolicy* cast_policy = nullptr;  // Null while autocast is off.
  int paused_cast_policies = 0;             // Live AutoCastOff guards that hold a policy.
  int differentiating_modes = 0;            // The modes that take derivatives, unless suspended.
  int shadow_modes = 0;                     // The same for those of func/modes/shadow_mode.h.
  bool grad_enabled = true;
  bool packs_saved_values = false;  // A SavedTensorHooks guard is open.
};

// The initial-exec model puts the variable at a fixed offset. The general model calls
// __tls_get_addr, which costs a tenth of a small op.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState thread_state;

}  // namespace oarlock
