#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

struct DropoutOptions {
  bool training = true;
  // The axes along which draws differ; the others share a draw. Empty means all of them.
  Dims axes = {};
  // True divides the survivors by 1 - p in training; false multiplies by 1 - p outside it.
  bool upscale_in_train = true;
};

// Zeroes each element with probability `p`.
Tensor dropout(const Tensor& x, double p = 0.5, const DropoutOptions& options = {});

}  // namespace oarlock
