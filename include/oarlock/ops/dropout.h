#pragma once

#include "oarlock/ops/arguments.h"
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

// Zeroes whole channels of images, or of volumes.
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true,
                 const DataFormat& data_format = {});
Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true,
                 const DataFormat& data_format = {});

}  // namespace oarlock
