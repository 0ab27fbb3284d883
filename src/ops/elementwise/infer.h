// The infer functions that element-wise ops share.
#pragma once

#include "ops/common.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {

// A row-major output. It is channels-last if an operand of its shape is, so that a network keeps
// that layout from one convolution to the next.
void add_copied_output(OpCall& call, const Shape& shape, DType dtype);
// The same, of the operands' broadcast shape. If they are all transposed alike, it is too.
void add_elementwise_output(OpCall& call, DType dtype);

// The result has the operand's dtype.
void infer_unary(OpCall& call);
// The same, but bools and integers give float32.
void infer_floating_unary(OpCall& call);
// The result has the promoted dtype of the last two operands.
void infer_promoted(OpCall& call);
void infer_floating_promoted(OpCall& call);
// Computes in the operand's dtype, and gives that of its real part.
void infer_real_result(OpCall& call);
// Computes in the promoted dtype, and gives bools.
void infer_comparison(OpCall& call);

// The short form of an element-wise function of one operand, whose result is floating.
struct UnaryOp {
  const char* name;
  AmpTraits amp = {};
  uint32_t tags = 0;
  ValueSet saves = 0;
  GradientRule vjp;
};
inline OpDef unary_op(const UnaryOp& op) {
  return {.name = op.name,
          .kind = OpKind::kElementwise,
          .infer = infer_floating_unary,
          .amp = op.amp,
          .tags = op.tags,
          .saves = {op.saves},
          .vjp = op.vjp};
}

inline Tensor apply_binary(const OpDef& op, const Operand& x, const Operand& y) {
  const OperandPair pair(x, y, op.infer == infer_comparison);
  return apply(op, {pair.x(), pair.y()});
}

inline constexpr const char* kUnaryParameters = "x|input, name=None, *, out=None";
inline constexpr const char* kBinaryParameters = "x|input, y|other, name=None, *, out=None";

// The rule of a step function. Having no layout, its zeros suit any that they meet.
void zero_rule(Vjp& c);

}  // namespace oarlock
