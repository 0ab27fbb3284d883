// The derivative of one call of an op along tangents of its operands. No op has a rule for that:
// it follows from its traits, or else from its gradient rule.
#pragma once

#include "op/op.h"

namespace oarlock {

// `tangents` has an entry for each operand of the finished call, and the result one for each
// output. An undefined one is zero.
Tensors push_forward(const OpCall& call, const Tensors& tangents);

// Zeros like `x`, in the memory of one element.
Tensor zeros_for(const Tensor& x);

// Whether the op is linear in all the operands that have tangents, taken together.
bool is_linear_in(const OpDef& op, const Tensors& tangents);

// An element-wise op on real numbers. Its Jacobian is diagonal.
bool is_real_elementwise(const OpCall& call);

}  // namespace oarlock
