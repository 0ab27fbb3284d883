#pragma once

#include "oarlock/tensor.h"
#include "op/attrs/sampling.h"

namespace oarlock {

// Interpolates `image`, [N, C, 2 or 3 axes], at `points`, [N, ..., 2 or 3], and multiplies by
// `gains`, [N, ...], if given. The result is [N, C, ...], with the channels innermost in memory.
// The caller checks the operands; `attrs.sizes` is filled in here.
Tensor sample_points(const Tensor& image, const Tensor& points, const Tensor& gains,
                     SampleAttrs attrs);

}  // namespace oarlock
