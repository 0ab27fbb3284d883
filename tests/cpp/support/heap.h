// The tests replace operator new and aligned_alloc, to count a thread's calls and to fail them.
#pragma once

#include <cstdint>

struct Heap {
  int64_t calls = 0;  // Of operator new.
  int64_t successes_left = INT64_MAX;
  int64_t failures_left = 0;  // They come once the successes are used up.
};
extern constinit thread_local Heap heap;
