#pragma once

#include <cstdint>

namespace oarlock {

struct CopyAttrs {
  static constexpr int64_t kSamePlace = -1;

  int64_t dtype;
  int64_t row_major = 0;  // Otherwise the result keeps a channels-last operand's strides.
  int64_t place = kSamePlace;
};

}  // namespace oarlock
