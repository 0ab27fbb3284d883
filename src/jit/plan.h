// The kernels of a program, and where its temporaries lie.
#pragma once

#include "jit/launches.h"

namespace oarlock::jit {

struct Lifetime {
  int first = -1;  // The launches of its first and last use.
  int last = -1;
  int last_write = -1;
};

// Temporaries that are never alive together share memory.
struct Arena {
  struct Placement {
    int buffer;
    int64_t offset;
  };
  std::vector<Placement> placements;
  int64_t bytes = 0;
};

struct Plan {
  explicit Plan(Listing& listing);

  std::vector<Launch> launches;
  std::vector<Lifetime> lifetimes;  // By buffer.
  std::vector<bool> is_inner;       // It lives in the registers of one fused kernel.
  Arena small;                      // Of the sizes that the allocator would not be asked for.
  Arena large;
};

}  // namespace oarlock::jit
