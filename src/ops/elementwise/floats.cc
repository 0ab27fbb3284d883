// The parts and the special values of floating-point numbers.
#include "oarlock/ops/elementwise/floats.h"

#include <cmath>
#include <limits>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

void check_real(const Tensor& x, std::string_view op) {
  check_type(!is_complex(x.dtype()), op, "needs real numbers, not {}", x.dtype());
}

const OpDef kSignbit{
    .name = "signbit",
    .kind = OpKind::kElementwise,
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          add_elementwise_output(call, kBool);
        },
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kCopysign{
    .name = "copysign",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .saves = {input(0) | output()},
    .vjp =
        [](Vjp& c) {
          if (c.needs(1)) zero_rule(c);
          if (c.needs(0)) c.set(0, c.g() * sign(make_alias(c.in(0))) * sign(make_alias(c.out())));
        },
};

const OpDef kFrac = unary_op({.name = "frac", .vjp = [](Vjp& c) { c.set(0, c.g()); }});

const OpDef kExponent = unary_op({.name = "exponent", .tags = kStepFunction, .vjp = zero_rule});

// 2^-exponent.
const OpDef kMantissaSlope =
    unary_op({.name = "mantissa_slope", .vjp = NoRule::kNotDifferentiable});

const OpDef kMantissa = unary_op({
    .name = "mantissa",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * apply(kMantissaSlope, {make_alias(c.in(0))})); },
});

// Kernels compute 16-bit floats in float32, whose steps would round away.
void infer_nextafter(OpCall& call) {
  infer_promoted(call);
  check_type(call.dtype == kFloat32 || call.dtype == kFloat64, {},
             "needs float32 or float64, not {}", call.dtype);
}
const OpDef kNextafter{
    .name = "nextafter",
    .kind = OpKind::kElementwise,
    .infer = infer_nextafter,
    .vjp = NoRule::kNotDifferentiable,
};

// Takes x and two numbers: what replaces NaN, and what replaces infinity, with its sign.
const OpDef kNanToNum{
    .name = "nan_to_num",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .tags = kTakesLiterals,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, where(isfinite(c.in(0)), c.g(), 0)); },
};

double largest_finite(DType dtype) {
  if (dtype == kFloat16) return 0x1.ffcp15;
  if (dtype == kBFloat16) return 0x1.fep127;
  return dtype == kFloat32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Tensor equals_infinity(const Tensor& x, double infinity, std::string_view op) {
  check_real(x, op);
  return is_floating(x.dtype()) ? x == infinity : zeros_like(x, kBool);
}

const Exports kExports{
    "tensor.math",
    {
        {"signbit", &signbit, "x|input, name=None", kFunction | kMethod,
         "Whether the sign bit is set, as it is in -0.0."},
        {"copysign", &copysign, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "The magnitude of x with the sign of y."},
        {"frac", &frac, kUnaryParameters, kFunction | kMethod | kInPlace, "x - trunc(x)."},
        {"frexp",
         +[](const Tensor& x) {
           const FloatParts parts = frexp(x);
           return std::vector{parts.mantissa, parts.exponent};
         },
         "x|input, name=None -> FloatParts(mantissa, exponent)", kFunction | kMethod,
         "Splits x into mantissa * 2^exponent, where 0.5 <= |mantissa| < 1."},
        {"ldexp", &ldexp, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "x * 2^y, in float64 if either is, and else in float32."},
        {"nextafter", &nextafter, "x|input, y|other, name=None", kFunction | kMethod,
         "The next float after x in the direction of y."},
        {"isposinf", &isposinf, "x|input, name=None", kFunction | kMethod,
         "Whether each element is positive infinity."},
        {"isneginf", &isneginf, "x|input, name=None", kFunction | kMethod,
         "Whether each element is negative infinity."},
        {"nan_to_num", &nan_to_num, "x|input, nan=0.0, posinf=None, neginf=None, name=None",
         kFunction | kMethod | kInPlace,
         "Replaces NaN and the infinities, which by default become the extreme finite numbers."},
    },
};

}  // namespace

Tensor signbit(const Tensor& x) {
  check_real(x, "signbit");
  return is_floating(x.dtype()) ? apply(kSignbit, {x}) : x < 0;
}

Tensor copysign(const Tensor& x, const Operand& y) {
  check_real(x, "copysign");
  // Only the sign of a number matters, so it must not promote integers.
  const bool is_number = !y.is_tensor() && !is_complex(y.scalar().dtype());
  const Operand unit = std::signbit(y.scalar().to_double()) ? -1 : 1;
  const OperandPair pair(x, is_number ? unit : y);
  if (is_inexact(promoted_dtype(x, pair.y()))) return apply(kCopysign, {x, pair.y()});
  const Tensor magnitude = x.dtype() == kBool ? x : abs(x);
  return where(pair.y() < 0, x.dtype() == kBool ? x : -magnitude, magnitude);
}

Tensor frac(const Tensor& x) {
  check_real(x, "frac");
  return is_inexact(x.dtype()) ? apply(kFrac, {x}) : zeros_like(x);
}

FloatParts frexp(const Tensor& x) {
  check_floating(x, "frexp");
  return {apply(kMantissa, {x}), apply(kExponent, {x})};
}

const OpDef kLdexp = composite("ldexp", {AmpClass::kFloat32});

Tensor ldexp(const Tensor& x, const Tensor& y) {
  return as_one_op(kLdexp, x, y, [&](const Tensor& x, const Tensor& y) {
    check_real(x, "ldexp");
    check_real(y, "ldexp");
    const DType dtype = x.dtype() == kFloat64 || y.dtype() == kFloat64 ? kFloat64 : kFloat32;
    return cast(x, dtype) * pow(2, cast(y, dtype));
  });
}

Tensor nextafter(const Tensor& x, const Tensor& y) { return apply(kNextafter, {x, y}); }

Tensor isposinf(const Tensor& x) { return equals_infinity(x, HUGE_VAL, "isposinf"); }
Tensor isneginf(const Tensor& x) { return equals_infinity(x, -HUGE_VAL, "isneginf"); }

Tensor nan_to_num(const Tensor& x, double nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  if (!is_inexact(x.dtype())) return clone(x);
  if (is_complex(x.dtype())) {
    return complex(nan_to_num(real(x), nan, posinf, neginf),
                   nan_to_num(imag(x), nan, posinf, neginf));
  }
  return as_one_op(kNanToNum, x, [&](const Tensor& x) {
    const double high = posinf.value_or(largest_finite(x.dtype()));
    const double low = neginf.value_or(-largest_finite(x.dtype()));
    const Tensor y = apply(kNanToNum, {x, OperandPair(x, nan).y(), OperandPair(x, high).y()});
    return low == -high ? y : where(isneginf(x), low, y);
  });
}

}  // namespace oarlock
