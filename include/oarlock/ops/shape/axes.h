// Views that add, drop or reorder axes. A write to a view is a write to `x`.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor squeeze(const Tensor& x, const Dims& axes = {});
Tensor unsqueeze(const Tensor& x, const Dims& axes);
Tensor transpose(const Tensor& x, const Dims& perm);
Tensor swapaxes(const Tensor& x, int64_t first, int64_t second);
Tensor moveaxis(const Tensor& x, int64_t source, int64_t destination);
// -1 keeps an axis. The result cannot be written to.
Tensor expand(const Tensor& x, const Shape& shape);
// Copies of the tensors, not views, broadcast to their common shape.
std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

}  // namespace oarlock
