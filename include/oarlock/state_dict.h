#pragma once

#include <map>
#include <string>

#include "oarlock/tensor.h"

namespace oarlock {

// Tensors by name: what layers and optimizers hand out, and what checkpoints hold.
using StateDict = std::map<std::string, Tensor>;

}  // namespace oarlock
