// The step after inference: choosing a kernel, and giving it operands in the form it declares.
#pragma once

#include "core/interpreter.h"
#include "op/op.h"

namespace oarlock {

// Runs an inferred call. Outputs that have no storage yet are allocated.
void execute(OpCall& call);
// The same, for a call whose tensors no other thread holds.
void execute_privately(OpCall& call);

// Kernels on this many elements or more run in a LongKernelScope.
inline constexpr int64_t kLongKernelElements = 1 << 16;

// A contiguous copy of `x` on its place, made at once and outside the graph.
Tensor contiguous_copy(const Tensor& x, DType dtype);

// Overwrites `destination`, at once and outside the graph.
void copy_into(const Tensor& destination, const Tensor& source);

// Under FLAGS_benchmark, waits for the device.
void wait_if_benchmarking(Place place);

// How many calls have run on the CPU because their device had no kernel.
int64_t fallback_count();

}  // namespace oarlock
