#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Advances the generator, and returns the RandomStream for one random op, as a host tensor.
Tensor next_random_stream();

}  // namespace oarlock
