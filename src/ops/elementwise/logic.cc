// Comparisons, logic and selection.
#include <algorithm>
#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/reduce/logic.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"
#include "ops/tensor/in_place.h"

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
    .tags = kTakesLiterals,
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

// Unlike those that kInPlace would make, Paddle's in-place forms have no `out` before `name`.
template <const OpDef& kOp>
Tensor update_bits(const Tensor& x, const Operand& y) {
  apply_in_place(kOp, x, OperandPair(x, y).y());
  return x;
}

constexpr const char* kCloseParameters =
    "x|input, y|other, rtol=1e-05, atol=1e-08, equal_nan=False, name=None, *, out=None";

const Exports kLogicExports{
    "tensor.logic",
    {
        {"equal",
         &equal,
         kBinaryParameters,
         kFunction | kMethod,
         "x == y, element by element.",
         {.also = "eq"}},
        {"not_equal",
         &not_equal,
         kBinaryParameters,
         kFunction | kMethod,
         "x != y, element by element.",
         {.also = "ne"}},
        {"less_than",
         &less_than,
         kBinaryParameters,
         kFunction | kMethod,
         "x < y.",
         {.also = "lt, less"}},
        {"less_equal",
         &less_equal,
         kBinaryParameters,
         kFunction | kMethod,
         "x <= y.",
         {.also = "le"}},
        {"greater_than",
         &greater_than,
         kBinaryParameters,
         kFunction | kMethod,
         "x > y.",
         {.also = "gt, greater"}},
        {"greater_equal",
         &greater_equal,
         kBinaryParameters,
         kFunction | kMethod,
         "x >= y.",
         {.also = "ge"}},
        {"logical_and", &logical_and, kBinaryParameters, kFunction | kMethod,
         "Whether both are non-zero."},
        {"logical_or", &logical_or, kBinaryParameters, kFunction | kMethod,
         "Whether either is non-zero."},
        {"logical_xor", &logical_xor, kBinaryParameters, kFunction | kMethod,
         "Whether just one is non-zero."},
        {"logical_not", &logical_not, kUnaryParameters, kFunction | kMethod,
         "Whether each element is zero."},
        {"bitwise_and", &bitwise_and, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x & y."},
        {"bitwise_or", &bitwise_or, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x | y."},
        {"bitwise_xor", &bitwise_xor, "x|input, y|other, out=None, name=None", kFunction | kMethod,
         "x ^ y."},
        {"bitwise_not",
         &bitwise_not,
         "x|input, out=None, name=None",
         kFunction | kMethod,
         "~x.",
         {.also = "bitwise_invert"}},
        {"bitwise_and_", &update_bits<kBitwiseAnd>, "x|input, y|other, name=None",
         kFunction | kMethod, "Stores x & y over x."},
        {"bitwise_or_", &update_bits<kBitwiseOr>, "x|input, y|other, name=None",
         kFunction | kMethod, "Stores x | y over x."},
        {"bitwise_xor_", &update_bits<kBitwiseXor>, "x|input, y|other, name=None",
         kFunction | kMethod, "Stores x ^ y over x."},
        {"bitwise_not_",
         +[](const Tensor& x) { return x.copy_(~x); },
         "x|input, name=None",
         kFunction | kMethod,
         "Stores ~x over x.",
         {.also = "bitwise_invert_"}},
        {"isclose", &isclose, kCloseParameters, kFunction | kMethod,
         "Where |x - y| <= atol + rtol * |y|. Infinities are close only to themselves."},
        {"allclose", &allclose, kCloseParameters, kFunction | kMethod,
         "Whether isclose holds everywhere, as a 0-d tensor."},
        {"equal_all", &equal_all, "x|input, y|other, name=None", kFunction | kMethod,
         "Whether the shapes and all elements are equal, as a 0-d tensor."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"isnan", &isnan, kUnaryParameters, kFunction | kMethod, "Whether each element is NaN."},
        {"isinf", &isinf, kUnaryParameters, kFunction | kMethod,
         "Whether each element is infinite."},
        {"isfinite", &isfinite, kUnaryParameters, kFunction | kMethod,
         "Whether each element is neither NaN nor infinite."},
        {"heaviside", &heaviside, "x|input, y|other, name=None", kFunction | kMethod,
         "1 where x is positive, y where it is zero, and 0 elsewhere."},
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

namespace detail {
Tensor operator==(const Operand& x, const Operand& y) { return equal(x, y); }
Tensor operator!=(const Operand& x, const Operand& y) { return not_equal(x, y); }
Tensor operator<(const Operand& x, const Operand& y) { return less_than(x, y); }
Tensor operator<=(const Operand& x, const Operand& y) { return less_equal(x, y); }
Tensor operator>(const Operand& x, const Operand& y) { return greater_than(x, y); }
Tensor operator>=(const Operand& x, const Operand& y) { return greater_equal(x, y); }
Tensor operator&(const Operand& x, const Operand& y) { return bitwise_and(x, y); }
Tensor operator|(const Operand& x, const Operand& y) { return bitwise_or(x, y); }
Tensor operator^(const Operand& x, const Operand& y) { return bitwise_xor(x, y); }
}  // namespace detail

const OpDef kIsclose = fused_composite("isclose");

Tensor isclose(const Tensor& x, const Tensor& y, double rtol, double atol, bool equal_nan) {
  return as_one_op(kIsclose, x, y, [&](const Tensor& x, const Tensor& y) {
    check_alike(x, y, "isclose");
    const DType dtype = is_inexact(x.dtype()) ? std::max(x.dtype(), kFloat32) : kFloat64;
    const Tensor a = cast(make_alias(x), dtype);
    const Tensor b = cast(make_alias(y), dtype);
    const Tensor finite = isfinite(a) & isfinite(b);
    const Tensor target = where(finite, b, false);
    const Tensor near = abs(where(finite, a, false) - target) <= abs(target) * rtol + atol;
    const Tensor close = (finite & near) | (a == b);
    return equal_nan ? close | (isnan(a) & isnan(b)) : close;
  });
}

Tensor allclose(const Tensor& x, const Tensor& y, double rtol, double atol, bool equal_nan) {
  return all(isclose(x, y, rtol, atol, equal_nan));
}

Tensor equal_all(const Tensor& x, const Tensor& y) {
  return x.shape() == y.shape() ? all(x == y) : zeros({}, kBool);
}

Tensor heaviside(const Tensor& x, const Tensor& y) {
  // sign(x), not 1, so that x is in the graph and gets a gradient of zero.
  return where(x == 0, y, where(x > 0, sign(x), false));
}

}  // namespace oarlock
