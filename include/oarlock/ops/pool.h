// Pooling of [N, C, H, W] tensors. A channels-last input gives a channels-last result.
#pragma once

#include <optional>

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct PoolOptions {
  PerAxis stride = {};        // The kernel size, if empty.
  PerAxis padding = 0;        // May also give both ends of each axis: {top, bottom, left, right}.
  bool ceil_mode = false;     // Keeps a last window that hangs over the padded edge.
  bool same_padding = false;  // Instead of `padding`, what yields ceil(size / stride) results.
};

// NaN wins, and the first of tied maxima gets the gradient.
Tensor max_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {});

struct MaxPoolResult {
  Tensor values;
  Tensor mask;  // int32: row * W + column of each maximum, or -1 for a window of padding alone.
};
MaxPoolResult max_pool2d_with_mask(const Tensor& x, const PerAxis& kernel_size,
                                   const PoolOptions& options = {});

// `exclusive` leaves padding out of the divisor. With `divisor_override`, each mean is rescaled by
// the kernel's area over that number.
Tensor avg_pool2d(const Tensor& x, const PerAxis& kernel_size, const PoolOptions& options = {},
                  bool exclusive = true, std::optional<double> divisor_override = {});

}  // namespace oarlock
