// Convolution (cross-correlation, as in every deep-learning library).
//
//   conv2d(x, weight, bias, {.stride = 2, .padding = {1, 0}})
//
// Shapes put channels second, and operands may have any strides. Results have the channels
// innermost in memory, which is what the next convolution, pooling or norm reads fastest.
#pragma once

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct ConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;  // May also give both ends of each axis: {top, bottom, left, right}.
  PerAxis dilation = 1;
  int64_t groups = 1;
  bool same_padding = false;  // Instead of `padding`, what yields ceil(size / stride) results.
};

// x is [N, C, L], weight [O, C / groups, K] and bias [O].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
// x is [N, C, H, W], weight [O, C / groups, KH, KW] and bias [O].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

}  // namespace oarlock
