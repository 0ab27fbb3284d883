#pragma once

#include <cstdint>

#include "op/attrs/epilogue.h"

namespace oarlock {

struct BatchNormAttrs {
  double epsilon;
  int64_t from_batch;  // The mean and variance are those of x, so its gradient flows through them.
};

// The gradient of batch norm and of the activation after it: relu, hardswish or silu.
struct FusedBatchNormGradAttrs {
  BatchNormAttrs norm;
  Activation activation;
};

}  // namespace oarlock
