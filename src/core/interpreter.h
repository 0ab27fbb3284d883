// Cooperating with a language's interpreter. Without one, these do nothing.
#pragma once

#include "core/upcalls.h"

namespace oarlock {

// Releases the interpreter's lock, so that its other threads can run. These may nest.
class LongKernelScope {
 public:
  LongKernelScope() = default;
  LongKernelScope(const LongKernelScope&) = delete;
  LongKernelScope& operator=(const LongKernelScope&) = delete;
  ~LongKernelScope() {
    if (state_ != nullptr) interpreter.acquire_lock(state_);
  }

 private:
  void* state_ = interpreter.release_lock();
};

// Throws if the user pressed Ctrl-C. Loops that may run long call it every few microseconds.
inline void check_interrupt() { interpreter.check_interrupt(); }

}  // namespace oarlock
