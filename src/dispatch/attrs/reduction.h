#pragma once

#include <cstdint>

namespace oarlock {

struct ReduceAttrs {
  int64_t axes;  // One bit per reduced axis.
  int64_t keepdim;
};

// For argmax, argmin and cumsum.
struct AxisAttrs {
  int64_t axis;
};

}  // namespace oarlock
