#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Normalises each group of channels in each sample of x, which is [N, C, ...]. `weight` and `bias`
// are [C], and beside a 16-bit `x` may be float32.
Tensor group_norm(const Tensor& x, int64_t groups, const Tensor& weight = {},
                  const Tensor& bias = {}, double epsilon = 1e-5,
                  const DataFormat& data_format = {});
// The same, with each channel as a group.
Tensor instance_norm(const Tensor& x, const Tensor& weight = {}, const Tensor& bias = {},
                     double epsilon = 1e-5, const DataFormat& data_format = {});
// x / max(norm, epsilon), for the p-norm along `axis`.
Tensor normalize(const Tensor& x, double p = 2, int64_t axis = 1, double epsilon = 1e-12);

}  // namespace oarlock
