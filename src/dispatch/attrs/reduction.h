#pragma once

#include <cstdint>

namespace oarlock {

struct ReduceAttrs {
  int64_t axes;  // One bit per reduced axis.
  int64_t keepdim;
};

// For argmax, argmin, cumsum and cumprod.
struct AxisAttrs {
  int64_t axis;
};

struct RecurrenceAttrs {
  int64_t axis;
  int64_t reverse;
};

}  // namespace oarlock
