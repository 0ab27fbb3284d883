// Liveness of a segment's buffers, and where its temporaries lie.
#pragma once

#include "jit/compile/fusion_groups.h"

namespace oarlock::jit {

struct Lifetime {
  int first = -1;  // The fusion groups of its first and last use.
  int last = -1;
  int last_write = -1;
};

// A span of memory, with the temporaries that take it over from one another.
struct Block {
  int first;
  int last;
  int64_t bytes;
  Place place;
  std::vector<int> buffers;
  int64_t offset = 0;  // Of a small one.
};

struct MemoryPlan {
  // In a band, all blocks count as small.
  enum class For : uint8_t { kSegment, kBand };

  explicit MemoryPlan(KernelGraph& graph, For use = For::kSegment);

  std::vector<FusionGroup> groups;
  std::vector<Lifetime> lifetimes;  // By buffer.
  std::vector<bool> is_inner;       // It lives in the registers of one fused kernel.
  // Small host blocks share one arena. A large one is allocated only for its lifetime: an arena for
  // those would raise the peak above eager mode's, since results could not reuse it.
  std::vector<Block> small;
  int64_t small_bytes = 0;
  std::vector<Block> large;
};

}  // namespace oarlock::jit
