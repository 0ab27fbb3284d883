// The way back from max pooling.
#pragma once

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct UnpoolOptions {
  PerAxis stride = {};  // The kernel size, if empty.
  PerAxis padding = 0;
  // The spatial sizes, or the whole shape, of the result. By default, the least that pools to `x`.
  Dims output_size = {};
};

// Zeros, with the elements of x [N, C, ...] at `indices`, which is the mask of a max pool. Of those
// with one position the last stays, and as in Paddle all get that position's gradient.
Tensor max_unpool1d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options = {});
Tensor max_unpool2d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options = {});
Tensor max_unpool3d(const Tensor& x, const Tensor& indices, const PerAxis& kernel_size,
                    const UnpoolOptions& options = {});

}  // namespace oarlock
