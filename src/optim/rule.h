#pragma once

#include "oarlock/optim.h"
#include "ops/optimizer_updates.h"

namespace oarlock::optim {

struct Optimizer::Rule {
  const OpDef& op;
  size_t slot_count = 0;
  StepNumbers numbers = {};  // The learning rate and the weight decay are filled in later.
  bool decoupled_decay = false;
  bool use_nesterov = false;
};

}  // namespace oarlock::optim
