// The logarithm of the gamma function, and its derivatives.
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/elementwise/cast.h"
#include "ops/common.h"

namespace oarlock {
namespace {

const OpDef kLgamma{
    .name = "lgamma",
    .infer = infer_like_input,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * digamma(c.in(0))); },
};
// The attribute is the order.
const OpDef kPolygamma{
    .name = "polygamma",
    .infer = infer_like_input,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * polygamma(c.in(0), c.attrs[0] + 1)); },
};

Tensor as_floating(const Tensor& x) { return is_inexact(x.dtype()) ? x : cast(x, kFloat32); }

const Exports kExports{
    "tensor.math",
    {
        {"lgamma", &lgamma, "x|input, name=None", kFunction | kMethod | kInPlace,
         "log |gamma(x)|."},
        {"digamma", &digamma, "x|input, name=None", kFunction | kMethod | kInPlace,
         "The derivative of lgamma."},
        {"polygamma", &polygamma, "x|input, n, name=None", kFunction | kMethod | kInPlace,
         "The nth derivative of digamma."},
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

}  // namespace oarlock
