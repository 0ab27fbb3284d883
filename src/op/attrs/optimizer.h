// The operands of the update ops: the parameter, its gradient, the StepNumbers, then the state.
// The parameter and the gradient may have 16 bits; the arithmetic and the state are then float32.
// A master weight takes the parameter's place, and the parameter comes last, to get a rounded copy.
#pragma once

#include <cstdint>

namespace oarlock {

inline constexpr int kFirstStateInput = 3;

// What a schedule may change from step to step. It travels in a float64 host tensor.
struct StepNumbers {
  double learning_rate = 0;
  double weight_decay = 0;
  double beta1 = 0;    // Or the momentum, or the factor by which Rprop's steps shrink.
  double beta2 = 0;    // Or rho, or the factor by which they grow.
  double epsilon = 0;  // Or Rprop's smallest step.
  double gradient_scale = 1;
  double extra = 0;  // Rprop's largest step, or NAdam's momentum decay.
};

// What tells one parameter from another.
struct UpdateAttrs {
  double learning_rate_scale = 1;
  // The gradient gains (own_l2_decay + l2_share * weight_decay) times the parameter.
  double own_l2_decay = 0;
  double l2_share = 0;
  // In adam_update, the parameter loses decoupled_share * weight_decay * the rate, as a fraction.
  double decoupled_share = 0;
  double l1_decay = 0;  // The gradient gains this times the sign of the parameter.
  int64_t variant = 0;  // Nesterov's momentum, AMSGrad, or centered RMSProp.
  int64_t has_master = 0;
};

}  // namespace oarlock
