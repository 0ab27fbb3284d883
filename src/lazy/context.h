// What the rest of the library tells a static function that is running on this thread.
#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "core/thread_state.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct Segment;

class LazyContext {
 public:
  virtual ~LazyContext() = default;

  // Runs deferred ops. `reason` is why they could not wait for the function's end, or empty.
  // Another thread may call this.
  virtual void run(Segment& segment, std::string_view reason) = 0;
  // The function did something that would be lost if its code were skipped.
  virtual void note_effect(std::string_view reason) = 0;

  // Comes before a flush that this thread makes early.
  virtual void note_break(std::string_view /*reason*/) {}
  virtual void note_op() {}
  // Comes before a read or write of a leaf's gradient.
  virtual void note_gradient(detail::GradSlot& /*slot*/) {}
  // What the function does may depend on whether `x` wants a gradient.
  virtual void note_wiring(const Tensor& /*x*/) {}
  // A pass looks for the gradient of this output.
  virtual void note_target(detail::Node& /*node*/, uint32_t /*slot*/) {}
  // `numbers` is a host tensor that `remake` must give anew for each call.
  virtual void note_numbers(const Tensor& /*numbers*/, const std::function<Tensor()>& /*remake*/) {}
  // A pass has finished. `oldest` is the sequence of the oldest node whose rule it ran.
  virtual void note_pass(bool /*is_backward*/, uint64_t /*oldest*/) {}

  detail::OpQueue* queue = nullptr;
};

inline void note_effect(std::string_view reason) {
  if (LazyContext* lazy = thread_state.lazy) [[unlikely]] {
    lazy->note_effect(reason);
  }
}

// For as long as this lives, ops run at once, and a static function does not learn of them.
class EagerScope {
 public:
  EagerScope() = default;
  EagerScope(const EagerScope&) = delete;
  EagerScope& operator=(const EagerScope&) = delete;
  ~EagerScope() { thread_state.lazy = suspended_; }

 private:
  LazyContext* suspended_ = std::exchange(thread_state.lazy, nullptr);
};

// Counts changes to what a skipped function may have read: layers, optimizers, parameters.
uint64_t trace_epoch();
void advance_trace_epoch();
// Call before changing how gradients flow to `x`.
inline void note_rewiring(const Tensor& x) {
  if (x.impl().storage->watched) advance_trace_epoch();
}

}  // namespace oarlock
