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

// The same for sequences: [N, C, L] or [C, L].
Tensor dropout1d(const Tensor& x, double p = 0.5, bool training = true);

// Sets elements to selu's lowest value, then restores a mean of 0 and a variance of 1.
Tensor alpha_dropout(const Tensor& x, double p = 0.5, bool training = true);
// The same for whole channels of [N, C, ...].
Tensor feature_alpha_dropout(const Tensor& x, double p = 0.5, bool training = true);

// leaky_relu. In training each slope is drawn from [lower, upper), and otherwise it is their mean.
Tensor rrelu(const Tensor& x, double lower = 1.0 / 8, double upper = 1.0 / 3, bool training = true);

}  // namespace oarlock
