// Comparisons, logic and selection.
#include <cmath>

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/logic.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
namespace {

const OpDef kEqual{
    .name = "equal",
    .kind = OpKind::kElementwise,
    .infer = infer_comparison,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kNotEqual{
    .name = "not_equal",
    .kind = OpKind::kElementwise,
    .infer = infer_comparison,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kLessThan{
    .name = "less_than",
    .kind = OpKind::kElementwise,
    .infer = infer_comparison,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kLessEqual{
    .name = "less_equal",
    .kind = OpKind::kElementwise,
    .infer = infer_comparison,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kBitwiseAnd{
    .name = "bitwise_and",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kBitwiseOr{
    .name = "bitwise_or",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kBitwiseXor{
    .name = "bitwise_xor",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kBitwiseNot{
    .name = "bitwise_not",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .vjp = NoRule::kNotDifferentiable,
};

void infer_where(OpCall& call) {
  check_type(call.in(0).dtype() == kBool, {}, "the condition is {}, not bool", call.in(0).dtype());
  infer_promoted(call);
}

const OpDef kWhere{
    .name = "where",
    .kind = OpKind::kElementwise,
    .infer = infer_where,
    .linear_in = {input(1) | input(2)},
    .tags = kPlacesNumbers,
    .saves = {0, input(0), input(0)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(1)) c.set(1, where(c.in(0), c.g(), 0));
          if (c.needs(2)) c.set(2, where(c.in(0), 0, c.g()));
        },
};

Tensor truth(const Operand& x) {
  return x.is_tensor() ? cast(x.tensor(), kBool) : make_scalar(x.scalar(), kBool);
}

const Exports kLogicExports{
    "tensor.logic",
    {
        {"equal", &equal, kBinaryParameters, kFunction | kMethod, "x == y, element by element."},
        {"not_equal", &not_equal, kBinaryParameters, kFunction | kMethod,
         "x != y, element by element."},
        {"less_than", &less_than, kBinaryParameters, kFunction | kMethod, "x < y."},
        {"less_equal", &less_equal, kBinaryParameters, kFunction | kMethod, "x <= y."},
        {"greater_than", &greater_than, kBinaryParameters, kFunction | kMethod, "x > y."},
        {"greater_equal", &greater_equal, kBinaryParameters, kFunction | kMethod, "x >= y."},
        {"logical_and", &logical_and, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "Whether both are non-zero."},
        {"logical_or", &logical_or, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "Whether either is non-zero."},
        {"logical_xor", &logical_xor, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "Whether just one is non-zero."},
        {"logical_not", &logical_not, "x|input, out=None, name=None", kFunction | kMethod,
         "Whether each element is zero."},
        {"bitwise_and", &bitwise_and, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x & y."},
        {"bitwise_or", &bitwise_or, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x | y."},
        {"bitwise_xor", &bitwise_xor, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x ^ y."},
        {"bitwise_not", &bitwise_not, "x|input, out=None, name=None", kFunction | kMethod, "~x."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"isnan", &isnan, "x|input, name=None", kFunction | kMethod,
         "Whether each element is NaN."},
        {"isinf", &isinf, "x|input, name=None", kFunction | kMethod,
         "Whether each element is infinite."},
        {"isfinite", &isfinite, "x|input, name=None", kFunction | kMethod,
         "Whether each element is neither NaN nor infinite."},
    },
};

const Exports kManipulationExports{
    "tensor.manipulation",
    {
        {"masked_fill", &masked_fill, "x|input, mask, value, name=None",
         kFunction | kMethod | kInPlace, "x, with `value` wherever `mask` is true."},
    },
};

}  // namespace

Tensor equal(const Operand& x, const Operand& y) { return apply_binary(kEqual, x, y); }
Tensor not_equal(const Operand& x, const Operand& y) { return apply_binary(kNotEqual, x, y); }
Tensor less_than(const Operand& x, const Operand& y) { return apply_binary(kLessThan, x, y); }
Tensor less_equal(const Operand& x, const Operand& y) { return apply_binary(kLessEqual, x, y); }
Tensor greater_than(const Operand& x, const Operand& y) { return less_than(y, x); }
Tensor greater_equal(const Operand& x, const Operand& y) { return less_equal(y, x); }

Tensor bitwise_and(const Operand& x, const Operand& y) { return apply_binary(kBitwiseAnd, x, y); }
Tensor bitwise_or(const Operand& x, const Operand& y) { return apply_binary(kBitwiseOr, x, y); }
Tensor bitwise_xor(const Operand& x, const Operand& y) { return apply_binary(kBitwiseXor, x, y); }
Tensor bitwise_not(const Tensor& x) { return apply(kBitwiseNot, {x}); }

Tensor logical_and(const Operand& x, const Operand& y) { return truth(x) & truth(y); }
Tensor logical_or(const Operand& x, const Operand& y) { return truth(x) | truth(y); }
Tensor logical_xor(const Operand& x, const Operand& y) { return truth(x) ^ truth(y); }
Tensor logical_not(const Tensor& x) { return ~truth(x); }

Tensor isnan(const Tensor& x) { return not_equal(x, x); }

Tensor isinf(const Tensor& x) {
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return is_floating(x.dtype()) ? (x == HUGE_VAL) | (x == -HUGE_VAL) : zeros_like(x, kBool);
}

Tensor isfinite(const Tensor& x) {
  if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return is_floating(x.dtype()) ? (x < HUGE_VAL) & (x > -HUGE_VAL) : ones_like(x, kBool);
}

Tensor where(const Tensor& condition, const Operand& x, const Operand& y) {
  const OperandPair pair(x, y);
  return apply(kWhere, {condition, pair.x(), pair.y()});
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, const Operand& value) {
  const Tensor filler =
      value.is_tensor() ? cast(value.tensor(), x.dtype()) : full({}, value.scalar(), x.dtype());
  return where(truth(mask), filler, x);
}

Tensor operator~(const Tensor& x) { return bitwise_not(x); }
Tensor operator==(const Operand& x, const Operand& y) { return equal(x, y); }
Tensor operator!=(const Operand& x, const Operand& y) { return not_equal(x, y); }
Tensor operator<(const Operand& x, const Operand& y) { return less_than(x, y); }
Tensor operator<=(const Operand& x, const Operand& y) { return less_equal(x, y); }
Tensor operator>(const Operand& x, const Operand& y) { return greater_than(x, y); }
Tensor operator>=(const Operand& x, const Operand& y) { return greater_equal(x, y); }
Tensor operator&(const Operand& x, const Operand& y) { return bitwise_and(x, y); }
Tensor operator|(const Operand& x, const Operand& y) { return bitwise_or(x, y); }
Tensor operator^(const Operand& x, const Operand& y) { return bitwise_xor(x, y); }

}  // namespace oarlock
