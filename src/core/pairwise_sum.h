#pragma once

#include <cstdint>

namespace oarlock {

// Adds `shards` arrays of `count` numbers, `stride` apart, into the first. Adding them in pairs
// keeps the error small, and the order fixed.
template <class T>
void add_pairwise(T* first, int64_t count, int64_t shards, int64_t stride) {
  for (int64_t step = 1; step < shards; step *= 2) {
    for (int64_t shard = 0; shard + step < shards; shard += 2 * step) {
      T* __restrict to = first + shard * stride;
      const T* from = to + step * stride;
      for (int64_t i = 0; i < count; ++i) to[i] += from[i];
    }
  }
}

}  // namespace oarlock
