#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "core/shape.h"

namespace oarlock {

// While this lives, the thread's small buffers come from it, and not from the allocator, for whose
// lock many threads would queue. Each must be freed by this thread before this ends.
class LocalBuffers {
 public:
  LocalBuffers() : outer_(std::exchange(current, this)) {}
  LocalBuffers(const LocalBuffers&) = delete;
  LocalBuffers& operator=(const LocalBuffers&) = delete;
  ~LocalBuffers() { current = outer_; }

  // Null if there is no room.
  void* allocate(int64_t bytes) {
    if (bytes < 0 || bytes >= std::ssize(memory_) - used_) return nullptr;
    ++live_;
    return &memory_[std::exchange(used_, used_ + ceil_div(bytes, 64) * 64)];
  }

  // False if the buffer is not one of these.
  bool free(const void* buffer) {
    const auto offset =
        reinterpret_cast<uintptr_t>(buffer) - reinterpret_cast<uintptr_t>(memory_.data());
    if (offset >= memory_.size()) return false;
    if (--live_ == 0) used_ = 0;
    return true;
  }

  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local LocalBuffers* current =
      nullptr;

 private:
  alignas(64) std::array<char, 1 << 15> memory_;
  LocalBuffers* outer_;
  int64_t used_ = 0;
  int live_ = 0;
};

}  // namespace oarlock
