// The ops behind oarlock/optim.h. They have no results, and overwrite their operands.
#pragma once

#include "dispatch/attrs/optimizer.h"
#include "dispatch/op.h"

namespace oarlock {

// The state is empty.
extern const OpDef kSgdUpdate;
// The state is the velocity.
extern const OpDef kMomentumUpdate;
// The state is both moments, both powers of the betas, and for AMSGrad the largest second moment.
extern const OpDef kAdamUpdate;

// Takes x and a float64 number, to which it adds the sum of the squares of x.
extern const OpDef kAddSquares;
// Takes x, y, z and a float64 number. Adds that multiple of y to x, then sets the number to x . z.
extern const OpDef kAddThenDot;

}  // namespace oarlock
