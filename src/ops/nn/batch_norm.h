// What batch norm shares with its form over several ranks.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

void check_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                      const Tensor& weight, const Tensor& bias, double epsilon);

struct BatchNormOperands {
  Tensor x;
  Tensor weight;
  Tensor bias;
};
// As this thread's policy casts them.
BatchNormOperands autocast_batch_norm(const Tensor& x, const Tensor& running_mean,
                                      const Tensor& running_var, const Tensor& weight,
                                      const Tensor& bias);

void update_running(const Tensor& running, const Tensor& batch, double momentum);

}  // namespace oarlock
