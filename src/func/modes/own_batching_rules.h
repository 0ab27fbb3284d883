#pragma once

#include "func/modes/batching_rules.h"

namespace oarlock {

// For the few ops whose attributes hold shapes, or that batch better than their traits say. Empty
// for any other, and where the rule does not cover the call.
Tensors apply_own_rule(const BatchedCall& call);

}  // namespace oarlock
