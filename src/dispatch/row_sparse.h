// Ops on row-sparse operands. One that is linear in that operand runs on its block, which is right
// for repeated and for unlisted rows alike. Every other op is refused.
#pragma once

#include "op/op.h"

namespace oarlock {

// As apply and apply_into, for calls in which some tensor is row-sparse.
Tensor apply_to_rows(const OpDef& op, Inputs inputs, Attrs attrs);
void apply_into_rows(const OpDef& op, const Tensor& destination, Inputs inputs, Attrs attrs);

}  // namespace oarlock
