// Shifts, divisors and multiples of integers.
#include "oarlock/ops/elementwise/integers.h"

#include "oarlock/ops/elementwise/logic.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
namespace {

void infer_of_integers(OpCall& call) {
  infer_promoted(call);
  check_type(is_integer(call.dtype), {}, "needs integers, not {} and {}", call.in(0).dtype(),
             call.in(1).dtype());
}

OpDef integer_op(const char* name) {
  return {.name = name,
          .kind = OpKind::kElementwise,
          .infer = infer_of_integers,
          .vjp = NoRule::kNotDifferentiable};
}

const OpDef kLeftShift = integer_op("bitwise_left_shift");
const OpDef kRightShift = integer_op("bitwise_right_shift");
const OpDef kGcd = integer_op("gcd");
const OpDef kLcm = integer_op("lcm");

constexpr const char* kShiftParameters =
    "x|input, y|other, is_arithmetic=True, out=None, name=None";

const Exports kExports{
    "tensor.math",
    {
        {"bitwise_left_shift",
         +[](const Operand& x, const Operand& y, bool /*is_arithmetic*/) {
           return bitwise_left_shift(x, y);
         },
         kShiftParameters, kFunction | kMethod | kInPlace,
         "x << y. Arithmetic and logical shifts to the left are the same."},
        {"bitwise_right_shift", &bitwise_right_shift, kShiftParameters,
         kFunction | kMethod | kInPlace,
         "x >> y. An arithmetic shift repeats the sign bit, and a logical one brings in zeros."},
        {"gcd", &gcd, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "The greatest common divisor of |x| and |y|."},
        {"lcm", &lcm, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "The least common multiple of |x| and |y|."},
    },
};

}  // namespace

Tensor bitwise_left_shift(const Operand& x, const Operand& y) {
  return apply_binary(kLeftShift, x, y);
}

Tensor bitwise_right_shift(const Operand& x, const Operand& y, bool is_arithmetic) {
  Tensor shifted = apply_binary(kRightShift, x, y);
  if (is_arithmetic || shifted.dtype() == kUInt8) return shifted;
  // Once the first step has brought in a zero, the two kinds agree.
  const int64_t largest = INT64_MAX >> (64 - 8 * item_size(shifted.dtype()));
  const OperandPair pair(x, y);
  const Tensor halved = bitwise_right_shift(pair.x().astype(shifted.dtype()), 1) & largest;
  return where(pair.y() == 0, shifted,
               bitwise_right_shift(halved, pair.y() - 1).astype(shifted.dtype()));
}

Tensor gcd(const Operand& x, const Operand& y) { return apply_binary(kGcd, x, y); }
Tensor lcm(const Operand& x, const Operand& y) { return apply_binary(kLcm, x, y); }

}  // namespace oarlock
