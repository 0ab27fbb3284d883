#pragma once

#include "oarlock/optim.h"
#include "ops/optimizer_updates.h"

namespace oarlock::optim {

// One update, for a rule that is made of ordinary ops. It writes to the parameter and the state.
struct Update {
  const Tensor& parameter;
  Tensor gradient;  // With its L1 and L2 decay.
  const std::vector<Tensor>& state;
  // The StepNumbers, as 0-d tensors like the parameter, so that a static step need not know them.
  Tensor learning_rate;
  Tensor beta1;  // Or the momentum.
  Tensor beta2;  // Or rho.
  Tensor epsilon;
  Tensor decoupled_decay;  // Undefined if this parameter has none.
};

struct Optimizer::Rule {
  // One of the two is set.
  const OpDef* op = nullptr;
  void (*composite)(const Update&) = nullptr;
  size_t slot_count = 0;
  StepNumbers numbers = {};  // The learning rate and the weight decay are filled in later.
  bool decoupled_decay = false;
  bool use_nesterov = false;
  // Without L2 decay, rows that a row-sparse gradient does not list stay as they are.
  bool skips_unlisted_rows = false;
  bool refuses_sparse_decay = false;
};

// 16-bit parameters are updated in float32, and their state is kept in it.
inline DType working_dtype(const Tensor& parameter) {
  return is_half(parameter.dtype()) ? kFloat32 : parameter.dtype();
}

}  // namespace oarlock::optim
