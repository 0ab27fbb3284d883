// Special functions, such as erf, logit and those of the gamma function.
#include <algorithm>
#include <limits>
#include <numbers>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/rectifiers.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/infer.h"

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

const Exports kMathExports{
    "tensor.math",
    {
        {"erfinv", &erfinv, "x|input, name=None", kFunction | kMethod | kInPlaceMethod,
         "The inverse of the error function."},
        {"lgamma", &lgamma, "x|input, name=None", kFunction | kMethod | kInPlace,
         "log |gamma(x)|."},
        {"digamma", &digamma, "x|input, name=None", kFunction | kMethod | kInPlace,
         "The derivative of lgamma."},
        {"polygamma", &polygamma, "x|input, n, name=None", kFunction | kMethod | kInPlace,
         "The nth derivative of digamma."},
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

const OpDef kLogaddexp = composite("logaddexp");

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

const OpDef kLogit = composite("logit");

Tensor logit(const Tensor& x, std::optional<double> epsilon) {
  return as_one_op(kLogit, x, [&](const Tensor& x) {
    check_type(!is_complex(x.dtype()), "logit", "needs real numbers, not {}", x.dtype());
    const DType dtype = is_floating(x.dtype()) ? x.dtype() : kFloat32;
    const Tensor wide = cast(x, std::max(dtype, kFloat32));
    const Tensor p = epsilon && *epsilon != 0 ? clip(wide, *epsilon, 1 - *epsilon) : wide;
    return cast(log(p / (1 - p)), dtype);
  });
}

Tensor erf(const Tensor& x) { return apply(kErf, {x}); }
Tensor erfinv(const Tensor& x) { return apply(kErfinv, {x}); }

}  // namespace oarlock
