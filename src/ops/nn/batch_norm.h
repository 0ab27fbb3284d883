// What batch norm shares with its form over several ranks.
#pragma once

#include "oarlock/tensor.h"
#include "ops/autocast/one_op.h"

namespace oarlock {

void check_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                      const Tensor& weight, const Tensor& bias, double epsilon);

struct BatchNormOperands {
  Tensor x;
  Tensor weight;
  Tensor bias;
};
// `cast` holds the casts of the op batch_norm for x.
BatchNormOperands cast_for_batch_norm(const OperandCasts& cast, const Tensor& x,
                                      const Tensor& running_mean, const Tensor& running_var,
                                      const Tensor& weight, const Tensor& bias);

void update_running(const Tensor& running, const Tensor& batch, double momentum);

}  // namespace oarlock
