#pragma once

#include "oarlock/tensor.h"
#include "op/attrs/resampling.h"

namespace oarlock {

// `x` has its channels first. Only filters that copy take other dtypes than floats.
Tensor resample(const Tensor& x, const ResampleAttrs& attrs);

}  // namespace oarlock
