// Polar coordinates.
#include "oarlock/ops/elementwise/polar.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

const OpDef kHypot{
    .name = "hypot",
    .kind = OpKind::kElementwise,
    .infer = infer_floating_promoted,
    .saves = {input(0) | output(), input(1) | output()},
    .vjp =
        [](Vjp& c) {
          const Tensor radius = c.out();
          for (int i = 0; i < 2; ++i) {
            if (!c.needs(i)) continue;
            const Tensor side = c.in(i);
            c.set(i, fused_if_large(
                         radius, [&] { return c.g() * (side / where(radius == 0, 1, radius)); }));
          }
        },
};

// Of real numbers.
const OpDef kAngle = unary_op({.name = "angle", .tags = kStepFunction, .vjp = zero_rule});

const Exports kMathExports{
    "tensor.math",
    {
        {"hypot", &hypot, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "sqrt(x^2 + y^2), without overflow."},
        {"angle", &angle, "x|input, name=None", kFunction | kMethod,
         "The angle of each complex number, in radians. That of a negative real one is pi."},
        {"sgn", &sgn, "x|input, name=None", kFunction | kMethod,
         "x / |x|, or 0 for 0. For real numbers it is the same as sign."},
        {"isreal", &isreal, "x|input, name=None", kFunction | kMethod,
         "Whether each element's imaginary part is zero."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"polar", &polar, "abs, angle, name=None, *, out=None", kFunction | kMethod,
         "The complex numbers with these magnitudes and angles."},
    },
};

}  // namespace

Tensor hypot(const Operand& x, const Operand& y) { return apply_binary(kHypot, x, y); }

Tensor angle(const Tensor& x) {
  return is_complex(x.dtype()) ? atan2(imag(x), real(x)) : apply(kAngle, {x});
}

Tensor sgn(const Tensor& x) {
  check_type(x.dtype() != kBool, "sgn", "a bool has no sign");
  if (!is_complex(x.dtype())) return sign(x);
  const Tensor radius = abs(x);
  // Over infinity, zero stays zero and gets no gradient.
  const Tensor divisor = where(radius == 0, HUGE_VAL, radius);
  return complex(real(x) / divisor, imag(x) / divisor);
}

const OpDef kPolar = composite("polar", {AmpClass::kFloat32});

Tensor polar(const Tensor& abs, const Tensor& angle) {
  return as_one_op(kPolar, abs, angle, [](const Tensor& abs, const Tensor& angle) {
    const Tensor radius = wide_floats(abs, "polar");
    const Tensor phase = wide_floats(angle, "polar");
    return complex(radius * cos(phase), radius * sin(phase));
  });
}

Tensor isreal(const Tensor& x) {
  return is_complex(x.dtype()) ? imag(make_alias(x)) == 0 : ones_like(x, kBool);
}

}  // namespace oarlock
