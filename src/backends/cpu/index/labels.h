// Checks of the integers that kernels use as positions.
#pragma once

#include "core/check.h"

namespace oarlock::cpu {

// Whether a label names a class; false if it is to be ignored.
inline bool counts(int64_t label, int64_t classes, int64_t ignore_index) {
  if (label == ignore_index) return false;
  if (label < 0 || label >= classes) {
    fail(ErrorKind::kOutOfRange, "cross_entropy",
         "label {} is outside [0, {}), and is not the ignore_index {}", label, classes,
         ignore_index);
  }
  return true;
}

// Counted from the start of its axis.
inline int64_t checked_index(int64_t index, int64_t size, bool wraps_negative = true) {
  if (static_cast<uint64_t>(index) < static_cast<uint64_t>(size)) [[likely]] {
    return index;
  }
  const int64_t lowest = wraps_negative ? -size : 0;
  if (index < lowest || index >= size) {
    fail(ErrorKind::kOutOfRange, {}, "index {} is outside [{}, {}), for an axis of length {}",
         index, lowest, size, size);
  }
  return index + size;
}

}  // namespace oarlock::cpu
