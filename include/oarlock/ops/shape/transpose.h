// Views that reorder axes. A write to a view is a write to `x`.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor transpose(const Tensor& x, const Dims& perm);
Tensor swapaxes(const Tensor& x, int64_t first, int64_t second);
Tensor moveaxis(const Tensor& x, int64_t source, int64_t destination);

}  // namespace oarlock
