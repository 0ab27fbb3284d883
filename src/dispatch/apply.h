// Running ops: infer, find a kernel, allocate, run, and attach a node if a gradient is wanted.
#pragma once

#include "op/op.h"

namespace oarlock {

// The first output.
Tensor apply(const OpDef& op, Inputs inputs, Attrs attrs = {});
// Every output. Also for ops that have none and only write their inputs.
Tensors apply_all(const OpDef& op, Inputs inputs, Attrs attrs = {});
// Writes the result of an element-wise op over `destination`, outside the graph.
void apply_into(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs = {});
// The same for a plain copy.
void copy_outside_graph(const Tensor& destination, const Tensor& source);

// Whether an op on these operands would be recorded for backward.
bool wants_grad(Inputs inputs);
// Gives `result`, which was computed from `inputs` under NoGrad, the gradient rule of `op`.
void attach_rule(const OpDef& op, Inputs inputs, Attrs attrs, const Tensor& result);

// Called around each long kernel, so that an interpreter can let other threads run meanwhile.
struct LongKernelHooks {
  void* (*enter)() = nullptr;
  void (*leave)(void* entered) = nullptr;
};
void set_long_kernel_hooks(LongKernelHooks hooks);

}  // namespace oarlock
