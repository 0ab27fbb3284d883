#pragma once

#include <cstdint>

namespace oarlock {

struct ReduceAttrs {
  int64_t axes;  // One bit per reduced axis.
  int64_t keepdim;
};

// For the kernels that go along one axis in order.
struct AxisAttrs {
  int64_t axis;
  int64_t reverse = 0;  // For cumsum and recurrence: from the last element on.
};

}  // namespace oarlock
