// Views that add or drop axes. A write to a view is a write to `x`.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor squeeze(const Tensor& x, const Dims& axes = {});
Tensor unsqueeze(const Tensor& x, const Dims& axes);

}  // namespace oarlock
