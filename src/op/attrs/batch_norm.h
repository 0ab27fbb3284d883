#pragma once

#include <cstdint>

namespace oarlock {

struct BatchNormAttrs {
  double epsilon;
  int64_t from_batch;  // The mean and variance are those of x, so its gradient flows through them.
};

}  // namespace oarlock
