#pragma once

#include <cstdint>

namespace oarlock {

// Axes are counted from the front.

struct SoftmaxAttrs {
  int64_t axis;
};

struct CrossEntropyAttrs {
  int64_t axis;
  int64_t ignore_index;
};

struct LayerNormAttrs {
  int64_t first_axis;
  double epsilon;
  int64_t centres = 1;  // Otherwise the mean is taken to be zero, which makes it an RMS norm.
  // Which gradients layer_norm_grad computes.
  int64_t for_input = 0;
  int64_t for_parameters = 0;
};

}  // namespace oarlock
