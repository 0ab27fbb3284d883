#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

struct BatchNormOptions {
  bool training = false;
  double momentum = 0.9;
  double epsilon = 1e-5;
  DataFormat data_format = {};  // Of any rank: only the place of its "C" counts.
};

// Normalises each channel of x, which is [N, C, ...]; the other operands are [C]. Training uses
// the batch's mean and biased variance, and updates the running ones in place, as
// running = momentum * running + (1 - momentum) * batch. Otherwise the running ones are used.
// They get no gradient. Beside a 16-bit `x`, the other operands may be float32.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const Tensor& weight = {}, const Tensor& bias = {},
                  const BatchNormOptions& options = {});

}  // namespace oarlock
