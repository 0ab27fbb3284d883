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

}  // namespace oarlock::cpu
