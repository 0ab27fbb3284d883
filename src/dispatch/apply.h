// Running ops. Every op goes through one of the functions below, which
//
//   1. hand the call to the thread's modes, if it has any (mode.h);
//   2. infer the results' shapes and dtypes (op/op.h). Row-sparse operands go to row_sparse.h;
//   3. find a kernel, convert the operands for it, and run it (execute.h, autotune.h);
//   4. record a node, if a gradient is wanted (graph/node.h).
//
// Read apply.cc, then execute.cc and mode.h. logical_layout.h hides the strides that kernels
// choose, and host_read.h is the only way to a tensor's values outside a kernel.
#pragma once

#include "op/op.h"

namespace oarlock {

// Returns the first output.
Tensor apply(const OpDef& op, Inputs inputs, Attrs attrs = {});
// Returns every output. An op that only writes its inputs has none.
Tensors apply_all(const OpDef& op, Inputs inputs, Attrs attrs = {});
// Writes the result of an element-wise op over `destination`, outside the graph.
void apply_into(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs = {});
// The same for a plain copy.
void copy_outside_graph(const Tensor& destination, const Tensor& source);
// Gives `result`, which was computed from `inputs` under NoGrad, the gradient rule of `op`.
void attach_rule(const OpDef& op, Inputs inputs, Attrs attrs, const Tensor& result);
// For an op that has `compose`: runs that under NoGrad, and attaches the rule. Forward mode and
// vmap see the call whole, so that they can repeat it on other operands.
Tensors apply_composed(const OpDef& op, Inputs inputs, Attrs attrs = {});

// Whether forward mode or vmap sees this thread's ops. They cannot follow attach_rule(), or an op
// that writes its operands, so a function then takes a plainer way.
bool is_transformed();

// Whether an op on these operands would be recorded for backward.
bool wants_grad(Inputs inputs);
// Whether the rule of such an op may run, in backward or for a mode. If not, a function may leave
// out what only the rule reads, or choose an op whose rule does not cover these operands.
bool may_be_differentiated(Inputs inputs);

}  // namespace oarlock
