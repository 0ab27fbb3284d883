// The two primitives behind all indexing by tensors.
#pragma once

#include "op/attrs/indexing.h"
#include "ops/common.h"

namespace oarlock {

// The indices are of any integer dtype, and broadcast against each other.
Tensor gather_slices(const Tensor& x, const Tensors& indices, IndexAttrs attrs);
// In place. `values` broadcasts to what gather_slices would return.
void put_slices(const Tensor& x, const Tensors& indices, const Tensor& values, IndexAttrs attrs);

// A copy of `x` to add into. 16-bit totals would stall after a few hundred repeats of an index.
Tensor wide_copy(const Tensor& x);

}  // namespace oarlock
