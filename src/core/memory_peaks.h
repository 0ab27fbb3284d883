// The peaks of an allocator, for the host's and the devices' alike.
#pragma once

#include <algorithm>

#include "oarlock/runtime.h"

namespace oarlock {

inline void raise_peaks(MemoryStats& stats) {
  stats.peak_allocated_bytes = std::max(stats.peak_allocated_bytes, stats.allocated_bytes);
  stats.peak_reserved_bytes =
      std::max(stats.peak_reserved_bytes, stats.allocated_bytes + stats.cached_bytes);
}

inline void reset_peaks(MemoryStats& stats, Peak peak) {
  if (peak != Peak::kReserved) stats.peak_allocated_bytes = 0;
  if (peak != Peak::kAllocated) stats.peak_reserved_bytes = 0;
  raise_peaks(stats);
}

}  // namespace oarlock
