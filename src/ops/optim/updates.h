// The ops behind oarlock/optim.h. They have no results, and overwrite their operands.
#pragma once

#include "op/attrs/optimizer.h"
#include "op/op.h"

namespace oarlock {

// The state is empty.
extern const OpDef kSgdUpdate;
// The state is the velocity.
extern const OpDef kMomentumUpdate;
// The state is both moments, both powers of the betas, and for AMSGrad the largest second moment.
extern const OpDef kAdamUpdate;
// The state is the sum of the squared gradients.
extern const OpDef kAdagradUpdate;
// The state is the mean square of the gradients, and that of the updates.
extern const OpDef kAdadeltaUpdate;
// The state is the first moment, the largest magnitude, and the power of beta1.
extern const OpDef kAdamaxUpdate;
// The state is the velocity, the mean square and the mean of the gradients.
extern const OpDef kRmspropUpdate;
// The state is the powers of 0.96 and of beta2, the product of the momenta, and both moments.
extern const OpDef kNadamUpdate;
// The state is the powers of both betas, t * beta2^t / (1 - beta2^t), and both moments.
extern const OpDef kRadamUpdate;
// The state is the sum of the last gradients, those gradients, and the number of steps.
extern const OpDef kAsgdUpdate;
// The state is the last gradient, and the size of each element's step.
extern const OpDef kRpropUpdate;

// Takes x, values and optional int64 indices, and overwrites x, or those rows of it. Repeats of an
// index must have equal values. Unlike an assignment, it needs no memory.
extern const OpDef kWriteBack;

// Takes x and a float64 number, to which it adds the sum of the squares of x.
extern const OpDef kAddSquares;
// Takes x, y, z and a float64 number. Adds that multiple of y to x, then sets the number to x . z.
extern const OpDef kAddThenDot;

}  // namespace oarlock
