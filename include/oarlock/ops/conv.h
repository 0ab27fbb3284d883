// Convolution (cross-correlation, as in every deep-learning library).
//
//   conv2d(x, weight, bias, {.stride = 2, .padding = {1, 0}})
//   conv2d(x, weight, bias, {.padding = "SAME", .data_format = "NHWC"})
//
// Operands may have any strides. Results have the channels innermost in memory, which is what the
// next convolution, pooling or norm reads fastest.
#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct ConvOptions {
  PerAxis stride = 1;
  Padding padding = 0;  // As in Paddle, "SAME" also sets the dilation to 1.
  PerAxis dilation = 1;
  int64_t groups = 1;
  bool same_padding = false;  // Pads as "SAME" does, but keeps the dilation.
  DataFormat data_format = {};
};

// x is [N, C, ...], weight [O, C / groups, ...] and bias [O]. The data format applies to x and the
// result, not to the weight.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

// With a stride, inputs of several sizes convolve to one size. At most one of these picks the size
// that a transposed convolution gives back; by default it is the smallest.
struct TransposedSize {
  PerAxis output_padding = 0;  // Added to the end of each axis. It is less than the stride.
  PerAxis output_size = {};
};

// The adjoints of the convolutions with the same options, so the padding is cut off the result.
// weight is [C, O / groups, ...].
Tensor conv1d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, const TransposedSize& size = {});
Tensor conv2d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, const TransposedSize& size = {});
Tensor conv3d_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvOptions& options = {}, const TransposedSize& size = {});

}  // namespace oarlock
