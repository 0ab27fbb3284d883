// Memory for work whose shapes keep changing, as in inference.
//
// The allocator's cache keeps buffers by size, so it would come to hold some of every size. The
// arena is one range of addresses, and gives out its lowest gap that fits. So what stays resident
// is about the most that was needed at once, and a new shape touches no new page.
#pragma once

#include <array>
#include <cstdint>

namespace oarlock {

// While it lives, this thread's larger buffers come from the arena. They may outlive it.
class ArenaScope {
 public:
  explicit ArenaScope(bool is_used = true);
  ArenaScope(const ArenaScope&) = delete;
  ArenaScope& operator=(const ArenaScope&) = delete;
  ~ArenaScope();

 private:
  bool outer_;
};

// The allocator's lock guards it.
class Arena {
 public:
  // Null outside an ArenaScope, for a small buffer, or if there is no room.
  void* allocate(int64_t bytes);
  // Returns false if the buffer is not from here.
  bool free(void* buffer);
  // Gives the pages of the gaps back to the system.
  void trim();

  // About how much is resident without being in use.
  int64_t idle_bytes() const { return idle_; }

 private:
  struct Range {
    int64_t begin = 0;
    int64_t end = 0;
  };

  char* base_ = nullptr;
  bool is_unavailable_ = false;
  std::array<Range, 2048> used_{};  // The first `count_`, in order.
  int count_ = 0;
  int64_t idle_ = 0;
};

}  // namespace oarlock
