// Extending a tensor past its ends.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Adds before[i] and after[i] elements of `value` to the two ends of each axis i.
Tensor pad(const Tensor& x, const Dims& before, const Dims& after, const Scalar& value = 0);

}  // namespace oarlock
