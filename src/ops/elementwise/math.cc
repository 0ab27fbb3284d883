// Transcendental functions, roots and rounding.
#include <cmath>
#include <numbers>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "ops/elementwise/infer.h"
#include "ops/fused.h"

namespace oarlock {
namespace {

// Factored, so that it does not cancel near 1.
Tensor one_minus_square(const Tensor& x) { return (1 - x) * (1 + x); }

const OpDef kExp = unary_op({
    .name = "exp",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(c.out())); },
});

const OpDef kExpm1 = unary_op({
    .name = "expm1",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(exp(c.in(0)))); },
});

const OpDef kLog = unary_op({
    .name = "log",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(c.in(0))); },
});

const OpDef kLog1p = unary_op({
    .name = "log1p",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(c.in(0) + 1)); },
});

const OpDef kLog2 = unary_op({
    .name = "log2",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(c.in(0) * std::numbers::ln2)); },
});

const OpDef kLog10 = unary_op({
    .name = "log10",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(c.in(0) * std::numbers::ln10)); },
});

const OpDef kSqrt = unary_op({
    .name = "sqrt",
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(c.out() * 2)); },
});

const OpDef kRsqrt = unary_op({
    .name = "rsqrt",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(pow(c.out(), 3) * -0.5)); },
});

const OpDef kReciprocal = unary_op({
    .name = "reciprocal",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, -c.g() * conj(square(c.out()))); },
});

const OpDef kSin = unary_op({
    .name = "sin",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(cos(c.in(0)))); },
});

const OpDef kCos = unary_op({
    .name = "cos",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, -c.g() * conj(sin(c.in(0)))); },
});

const OpDef kTan = unary_op({
    .name = "tan",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(square(c.out()) + 1)); },
});

const OpDef kAsin = unary_op({
    .name = "asin",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(rsqrt(one_minus_square(c.in(0))))); },
});

const OpDef kAcos = unary_op({
    .name = "acos",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, -c.g() * conj(rsqrt(one_minus_square(c.in(0))))); },
});

const OpDef kAtan = unary_op({
    .name = "atan",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(square(c.in(0)) + 1)); },
});

const OpDef kSinh = unary_op({
    .name = "sinh",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(cosh(c.in(0)))); },
});

const OpDef kCosh = unary_op({
    .name = "cosh",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(sinh(c.in(0)))); },
});

const OpDef kAsinh = unary_op({
    .name = "asinh",
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(cosh(c.out()))); },
});

const OpDef kAcosh = unary_op({
    .name = "acosh",
    .saves = output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(sinh(c.out()))); },
});

const OpDef kAtanh = unary_op({
    .name = "atanh",
    .amp = {AmpClass::kFloat32AtO1},
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() / conj(one_minus_square(c.in(0)))); },
});

const OpDef kFloor = unary_op({.name = "floor", .tags = kStepFunction, .vjp = zero_rule});
const OpDef kCeil = unary_op({.name = "ceil", .tags = kStepFunction, .vjp = zero_rule});
const OpDef kRound = unary_op({.name = "round", .tags = kStepFunction, .vjp = zero_rule});
const OpDef kTrunc = unary_op({.name = "trunc", .tags = kStepFunction, .vjp = zero_rule});

Tensor apply_rounding(const OpDef& op, const Tensor& x) {
  return is_inexact(x.dtype()) ? apply(op, {x}) : clone(x);
}

Tensor round_to_decimals(const Tensor& x, int64_t decimals) {
  if (decimals == 0 || (decimals > 0 && is_integer(x.dtype()))) return round(x);
  check(decimals >= -308 && decimals <= 308, "round", "decimals={} is beyond float64", decimals);
  const double power = std::pow(10.0, std::abs(decimals));
  return fused_if_large(x, [&] {
    const Tensor wide = cast(x, is_complex(x.dtype()) ? x.dtype() : kFloat64);
    if (decimals < 0) return cast(round(wide / power) * power, x.dtype());
    const Tensor scaled = wide * power;
    return cast(where(isinf(scaled), wide, round(scaled) / power), x.dtype());
  });
}

constexpr double kDegree = std::numbers::pi / 180;

const Exports kOpsExports{
    "tensor.ops",
    {
        {"exp", &exp, kUnaryParameters, kFunction | kMethod | kInPlaceMethod,
         "The exponential of each element."},
        {"expm1", &expm1, kUnaryParameters, kFunction | kMethod | kInPlace,
         "exp(x) - 1, accurate near zero."},
        {"sqrt", &sqrt, kUnaryParameters, kFunction | kMethod | kInPlaceMethod,
         "The square root of each element."},
        {"rsqrt", &rsqrt, kUnaryParameters, kFunction | kMethod | kInPlaceMethod, "1 / sqrt(x)."},
        {"reciprocal", &reciprocal, kUnaryParameters, kFunction | kMethod | kInPlaceMethod,
         "1 / x."},
        {"sin", &sin, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The sine of each element, in radians."},
        {"cos", &cos, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The cosine of each element, in radians."},
        {"tan", &tan, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The tangent of each element, in radians."},
        {"asin", &asin, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse sine of each element."},
        {"acos", &acos, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse cosine of each element."},
        {"atan", &atan, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse tangent of each element."},
        {"sinh", &sinh, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The hyperbolic sine of each element."},
        {"cosh", &cosh, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The hyperbolic cosine of each element."},
        {"asinh", &asinh, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse hyperbolic sine of each element."},
        {"acosh", &acosh, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse hyperbolic cosine of each element."},
        {"atanh", &atanh, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The inverse hyperbolic tangent of each element."},
        {"floor", &floor, kUnaryParameters, kFunction | kMethod | kInPlaceMethod, "Rounds down."},
        {"ceil", &ceil, kUnaryParameters, kFunction | kMethod | kInPlaceMethod, "Rounds up."},
        {"round", &round_to_decimals, "x|input, decimals=0, name=None, *, out=None",
         kFunction | kMethod | kInPlaceMethod,
         "Rounds to the nearest multiple of 10^-decimals, ties to even."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"log", &log, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The natural logarithm of each element."},
        {"log1p", &log1p, kUnaryParameters, kFunction | kMethod | kInPlace,
         "log(1 + x), accurate near zero."},
        {"log2", &log2, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The base-2 logarithm of each element."},
        {"log10", &log10, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The base-10 logarithm of each element."},
        {"trunc", &trunc, kUnaryParameters, kFunction | kMethod | kInPlace, "Rounds towards zero."},
        {"rad2deg", &rad2deg, "x|input, name=None", kFunction | kMethod, "Radians as degrees."},
        {"deg2rad", &deg2rad, "x|input, name=None", kFunction | kMethod, "Degrees as radians."},
    },
};

}  // namespace

Tensor exp(const Tensor& x) { return apply(kExp, {x}); }
Tensor expm1(const Tensor& x) { return apply(kExpm1, {x}); }
Tensor log(const Tensor& x) { return apply(kLog, {x}); }
Tensor log1p(const Tensor& x) { return apply(kLog1p, {x}); }
Tensor log2(const Tensor& x) { return apply(kLog2, {x}); }
Tensor log10(const Tensor& x) { return apply(kLog10, {x}); }
Tensor sqrt(const Tensor& x) { return apply(kSqrt, {x}); }
Tensor rsqrt(const Tensor& x) { return apply(kRsqrt, {x}); }
Tensor reciprocal(const Tensor& x) { return apply(kReciprocal, {x}); }
Tensor sin(const Tensor& x) { return apply(kSin, {x}); }
Tensor cos(const Tensor& x) { return apply(kCos, {x}); }
Tensor tan(const Tensor& x) { return apply(kTan, {x}); }
Tensor asin(const Tensor& x) { return apply(kAsin, {x}); }
Tensor acos(const Tensor& x) { return apply(kAcos, {x}); }
Tensor atan(const Tensor& x) { return apply(kAtan, {x}); }
Tensor sinh(const Tensor& x) { return apply(kSinh, {x}); }
Tensor cosh(const Tensor& x) { return apply(kCosh, {x}); }
Tensor asinh(const Tensor& x) { return apply(kAsinh, {x}); }
Tensor acosh(const Tensor& x) { return apply(kAcosh, {x}); }
Tensor atanh(const Tensor& x) { return apply(kAtanh, {x}); }
Tensor floor(const Tensor& x) { return apply_rounding(kFloor, x); }
Tensor ceil(const Tensor& x) { return apply_rounding(kCeil, x); }
Tensor round(const Tensor& x) { return apply_rounding(kRound, x); }
Tensor trunc(const Tensor& x) { return apply_rounding(kTrunc, x); }

Tensor rad2deg(const Tensor& x) { return x * (1 / kDegree); }

Tensor deg2rad(const Tensor& x) { return x * kDegree; }

}  // namespace oarlock
