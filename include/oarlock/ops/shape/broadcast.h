// Broadcasting.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// -1 keeps an axis. The result cannot be written to.
Tensor expand(const Tensor& x, const Shape& shape);
// Copies of the tensors, not views, broadcast to their common shape.
std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

}  // namespace oarlock
