// Special functions, such as erf, logit and those of the gamma function.
#include <algorithm>
#include <numbers>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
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
