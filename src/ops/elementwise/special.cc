// Special functions, such as erf, logit and those of the gamma function.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/rectifiers.h"
#include "oarlock/ops/reduce/sum.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

const OpDef kLgamma = unary_op({
    .name = "lgamma",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * digamma(c.in(0))); },
});

// The attribute is the order.
const OpDef kPolygamma{
    .name = "polygamma",
    .infer = infer_like_input,
    .tags = kLeadingBatch,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * polygamma(c.in(0), c.attrs[0] + 1)); },
};

Tensor as_floating(const Tensor& x) { return is_inexact(x.dtype()) ? x : cast(x, kFloat32); }

const OpDef kErf = unary_op({
    .name = "erf",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * exp(-square(c.in(0))) * (2 * std::numbers::inv_sqrtpi)); },
});

const OpDef kErfinv = unary_op({
    .name = "erfinv",
    .saves = output(),
    .vjp =
        [](Vjp& c) { c.set(0, c.g() * exp(square(c.out())) * (0.5 / std::numbers::inv_sqrtpi)); },
});

const OpDef kLogit = unary_op({
    .name = "logit",
    .saves = input(0),
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          c.set(0, fused_if_large(x, [&] { return c.g() / (x * (1 - x)); }));
        },
});

// Near zero the quotient would cancel, so a series takes over.
void sinc_rule(Vjp& c) {
  const Tensor x = without_halves(c.in(0));
  const Tensor t = x * std::numbers::pi;
  const Tensor is_near = abs(t) < 0.03;
  const Tensor near = where(is_near, t, 0);
  const Tensor u = square(near);
  const Tensor series = near / -3 * (1 - u / 10 * (1 - u / 28 * (1 - u / 54)));
  const Tensor quotient = (cos(t) - sinc(x)) / where(is_near, 1, t);
  c.set(0, c.g() * (where(is_near, series, quotient) * std::numbers::pi));
}
const OpDef kSinc = unary_op({.name = "sinc", .saves = input(0), .vjp = sinc_rule});

template <int kSign>
void incomplete_gamma_rule(Vjp& c) {
  const Tensor a = cast(c.in(0), kFloat64);
  const Tensor x = cast(c.in(1), kFloat64);
  // x^0 is 1 at zero too.
  const Tensor log_power = (a - 1) * log(where((a == 1) & (x == 0), 1, x));
  c.set(1, c.g() * (exp(log_power - x - lgamma(a)) * kSign));
}
const OpDef kGammainc{
    .name = "gammainc",
    .kind = OpKind::kElementwise,
    .infer = infer_floating_promoted,
    .saves = {0, kAllInputs},
    .vjp = incomplete_gamma_rule<1>,
};

const OpDef kGammaincc{
    .name = "gammaincc",
    .kind = OpKind::kElementwise,
    .infer = infer_floating_promoted,
    .saves = {0, kAllInputs},
    .vjp = incomplete_gamma_rule<-1>,
};

// i1(x) / x or i1e(x) / x, with its limit at zero.
Tensor over_argument(const Tensor& bessel, const Tensor& x) {
  const Tensor is_zero = x == 0;
  return where(is_zero, 0.5, bessel / where(is_zero, 1, x));
}

const OpDef kI0 = unary_op({
    .name = "i0",
    .saves = input(0),
    .vjp = [](Vjp& c) { c.set(0, c.g() * i1(c.in(0))); },
});

const OpDef kI1 = unary_op({
    .name = "i1",
    .saves = input(0) | output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() * (i0(c.in(0)) - over_argument(c.out(), c.in(0)))); },
});

const OpDef kI0e = unary_op({
    .name = "i0e",
    .saves = input(0) | output(),
    .vjp = [](Vjp& c) { c.set(0, c.g() * (i1e(c.in(0)) - sign(c.in(0)) * c.out())); },
});

const OpDef kI1e = unary_op({
    .name = "i1e",
    .saves = input(0) | output(),
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          c.set(0, c.g() * (i0e(x) - sign(x) * c.out() - over_argument(c.out(), x)));
        },
});

const Exports kMathExports{
    "tensor.math",
    {
        {"erfinv", &erfinv, "x|input, name=None", kFunction | kMethod | kInPlaceMethod,
         "The inverse of the error function."},
        {"lgamma",
         &lgamma,
         "x|input, name=None",
         kFunction | kMethod | kInPlace,
         "log |gamma(x)|.",
         {.also = "gammaln"}},
        {"digamma", &digamma, "x|input, name=None", kFunction | kMethod | kInPlace,
         "The derivative of lgamma."},
        {"polygamma", &polygamma, "x|input, n, name=None", kFunction | kMethod | kInPlace,
         "The nth derivative of digamma."},
        {"multigammaln", &multigammaln, "x|input, p, name=None", kFunction | kMethod | kInPlace,
         "The logarithm of the gamma function of dimension p."},
        {"gammainc", &gammainc, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "The regularised lower incomplete gamma function of order x, at y. Only y gets a "
         "gradient."},
        {"gammaincc", &gammaincc, "x|input, y|other, name=None", kFunction | kMethod | kInPlace,
         "1 - gammainc(x, y), accurate where that is small."},
        {"i0", &i0, "x|input, name=None", kFunction | kMethod | kInPlace,
         "The modified Bessel function of the first kind and order 0."},
        {"i1", &i1, "x|input, name=None", kFunction | kMethod,
         "The modified Bessel function of the first kind and order 1."},
        {"i0e", &i0e, "x|input, name=None", kFunction | kMethod,
         "exp(-|x|) * i0(x), without overflow."},
        {"i1e", &i1e, "x|input, name=None", kFunction | kMethod,
         "exp(-|x|) * i1(x), without overflow."},
        {"sinc", &sinc, "x|input, name=None", kFunction | kMethod | kInPlace,
         "sin(pi x) / (pi x), and 1 at zero."},
        {"logaddexp", &logaddexp, "x|input, y|other, name=None", kFunction | kMethod,
         "log(exp(x) + exp(y)), without overflow."},
        {"logit", &logit, "x|input, eps=None, name=None", kFunction | kMethod | kInPlace,
         "log(x / (1 - x)), after clipping x to [eps, 1 - eps]."},
    },
};

const Exports kOpsExports{
    "tensor.ops",
    {
        {"erf", &erf, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The error function of each element."},
    },
};

}  // namespace

Tensor lgamma(const Tensor& x) { return apply(kLgamma, {as_floating(x)}); }
Tensor digamma(const Tensor& x) { return polygamma(x, 0); }

Tensor polygamma(const Tensor& x, int64_t n) {
  constexpr int64_t kLargestFactorial = 170;  // In float64.
  check(n >= 0 && n <= kLargestFactorial, "polygamma", "n={} is outside [0, {}]", n,
        kLargestFactorial);
  return apply(kPolygamma, {as_floating(x)}, Dims{n});
}

const OpDef kLogaddexp = fused_composite("logaddexp");

Tensor logaddexp(const Tensor& x, const Tensor& y) {
  return as_one_op(kLogaddexp, x, y, [&](const Tensor& x, const Tensor& y) {
    const DType promoted = promoted_dtype(x, y);
    check_type(!is_complex(promoted), "logaddexp", "needs real numbers, not {}", promoted);
    const DType dtype = is_floating(promoted) ? promoted : kFloat32;
    const Tensor a = cast(x, std::max(dtype, kFloat32));
    const Tensor b = cast(y, a.dtype());
    // With maximum and abs, the second derivative would be lost where a equals b.
    const Tensor is_larger = a > b;
    const Tensor high = where(is_larger, a, b);
    // Two equal infinities must not give NaN.
    const double largest =
        dtype == kFloat64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    return cast(high + softplus(where(is_larger, b, a) - clip(high, -largest, largest)), dtype);
  });
}

Tensor logit(const Tensor& x, std::optional<double> epsilon) {
  return as_one_op(kLogit, x, [&](const Tensor& x) {
    check_type(!is_complex(x.dtype()), "logit", "needs real numbers, not {}", x.dtype());
    const DType dtype = is_floating(x.dtype()) ? x.dtype() : kFloat32;
    const Tensor wide = cast(x, std::max(dtype, kFloat32));
    if (!epsilon || *epsilon == 0) return cast(apply(kLogit, {wide}), dtype);
    return fused_if_large(
        x, [&] { return cast(apply(kLogit, {clip(wide, *epsilon, 1 - *epsilon)}), dtype); });
  });
}

Tensor erf(const Tensor& x) { return apply(kErf, {x}); }
Tensor erfinv(const Tensor& x) { return apply(kErfinv, {x}); }

Tensor sinc(const Tensor& x) { return apply(kSinc, {x}); }
Tensor i0(const Tensor& x) { return apply(kI0, {x}); }
Tensor i1(const Tensor& x) { return apply(kI1, {x}); }
Tensor i0e(const Tensor& x) { return apply(kI0e, {x}); }
Tensor i1e(const Tensor& x) { return apply(kI1e, {x}); }
Tensor gammainc(const Tensor& a, const Tensor& x) { return apply(kGammainc, {make_alias(a), x}); }
Tensor gammaincc(const Tensor& a, const Tensor& x) { return apply(kGammaincc, {make_alias(a), x}); }

const OpDef kMultigammaln = composite("multigammaln");

Tensor multigammaln(const Tensor& x, int64_t p) {
  return as_one_op(kMultigammaln, x, [&](const Tensor& x) {
    check(p >= 1, "multigammaln", "p={} is not positive", p);
    const Tensor wide = wide_floats(x, "multigammaln");
    Shape shape(x.ndim() + 1, 1);
    shape[0] = p;
    const Tensor steps = reshape_exactly(arange(p, {}, 1, wide.dtype()) / 2, shape);
    const auto count = static_cast<double>(p);
    return cast(
        sum(lgamma(wide - steps), {0}) + count * (count - 1) / 4 * std::log(std::numbers::pi),
        x.dtype());
  });
}

}  // namespace oarlock
