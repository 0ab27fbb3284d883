// The owner of this thread's op queue: a running static function. It runs the segments that the
// queue flushes, and hears of every event that decides whether the call can be replayed.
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
  // The function had a side effect that a replay would lose.
  virtual void note_effect(std::string_view reason) = 0;

  // Called before a graph break: a flush that this thread makes before the function's end.
  virtual void note_break(std::string_view /*reason*/) {}
  virtual void note_op() {}
  // Called before a read or write of a leaf's gradient.
  virtual void note_gradient(detail::GradSlot& /*slot*/) {}
  // The function asked whether `x` requires a gradient, and may branch on the answer.
  virtual void note_requires_grad_read(const Tensor& /*x*/) {}
  // grad() was asked for the gradient of this output.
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

// One counter invalidates every trace when a layer, an optimizer or a parameter changes. That costs
// a run of the function, not a compile, so it need not be finer.
uint64_t trace_epoch();
void advance_trace_epoch();
// Call before changing how gradients flow to `x`.
inline void note_grad_flow_change(const Tensor& x) {
  if (x.impl().storage->watched) advance_trace_epoch();
}

}  // namespace oarlock
