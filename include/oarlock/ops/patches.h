// Moving blocks of pixels into the channels, and back.
#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct UnfoldOptions {
  PerAxis strides = 1;
  PerAxis paddings = 0;  // Four are {top, left, bottom, right}: not the order of a convolution.
  PerAxis dilations = 1;
};

// The windows that a convolution reads from [N, C, H, W], as [N, C * kernel elements, windows].
Tensor unfold(const Tensor& x, const PerAxis& kernel_sizes, const UnfoldOptions& options = {});
// The adjoint of unfold: puts the windows back into images, and sums them where they overlap.
Tensor fold(const Tensor& x, const OneOrEach<int64_t>& output_sizes, const PerAxis& kernel_sizes,
            const UnfoldOptions& options = {});

// Turns each run of factor * factor channels into a square block of pixels.
Tensor pixel_shuffle(const Tensor& x, int64_t factor, const DataFormat& data_format = {});
// The inverse of pixel_shuffle.
Tensor pixel_unshuffle(const Tensor& x, int64_t factor, const DataFormat& data_format = {});

}  // namespace oarlock
