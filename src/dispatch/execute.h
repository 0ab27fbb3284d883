// The step after inference: choosing a kernel, and giving it operands in the form it declares.
#pragma once

#include "op/op.h"

namespace oarlock {

// Runs an inferred call. Outputs that have no storage yet are allocated.
void execute(OpCall& call);
// The same, where no other thread has a handle of an operand.
void execute_privately(OpCall& call);

struct Kernel;
// Raises what `kernel` would for the values of the operands that it checks.
void check_values(const Kernel& kernel, const OpCall& call);

// Lets the interpreter's other threads run. These may nest.
class LongKernelScope {
 public:
  LongKernelScope();
  LongKernelScope(const LongKernelScope&) = delete;
  LongKernelScope& operator=(const LongKernelScope&) = delete;
  ~LongKernelScope();

 private:
  void* entered_;
};
inline constexpr int64_t kLongKernelElements = 1 << 16;

// A contiguous copy of `x` on its place, made at once and outside the graph.
Tensor contiguous_copy(const Tensor& x, DType dtype);

// Overwrites `destination`, likewise.
void copy_into(const Tensor& destination, const Tensor& source);

// How many calls have run on the CPU because their device had no kernel.
int64_t fallback_count();

}  // namespace oarlock
