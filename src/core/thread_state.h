#pragma once

namespace oarlock {

class LazyContext;

// What this thread does beside running ops.
struct ThreadState {
  bool grad_enabled = true;
  bool packs_saved_values = false;
  LazyContext* lazy = nullptr;
};
// Like libgomp's, these variables lie at a fixed offset: the general way costs a tenth of a small
// op.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState thread_state;

}  // namespace oarlock
