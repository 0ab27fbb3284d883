#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// (x - mean) / sqrt(variance + epsilon) * weight + bias, with the statistics taken over the last
// axes, whose sizes are `normalized_shape`. `weight` and `bias` have that shape, or are flat.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double epsilon = 1e-5);
// x / sqrt(mean(x^2) + epsilon) * weight, over the same axes.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight = {},
                double epsilon = 1e-5);

}  // namespace oarlock
