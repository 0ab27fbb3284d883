// The step after inference: choosing a kernel, and giving it operands in the form it declares.
#pragma once

#include "dispatch/op.h"

namespace oarlock {

// Runs an inferred call. Outputs that have no storage yet are allocated.
void execute(OpCall& call);

// A contiguous copy of `x` on its place, outside the graph and the trace.
Tensor contiguous_copy(const Tensor& x, DType dtype);

// How many calls have run on the CPU because their device had no kernel.
int64_t fallback_count();

}  // namespace oarlock
