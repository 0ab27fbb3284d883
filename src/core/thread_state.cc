#include "core/thread_state.h"

#include "oarlock/autograd.h"

namespace oarlock {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState thread_state;

bool is_grad_enabled() { return thread_state.grad_enabled; }
void set_grad_enabled(bool enabled) { thread_state.grad_enabled = enabled; }

}  // namespace oarlock
