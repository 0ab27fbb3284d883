// Short formulas over element-wise ops and sums.
#include "ops/elementwise/formulas.h"

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"

#include <algorithm>
#include <numbers>

namespace oarlock {
namespace {

Tensor difference_of_joined(const Tensor& x, int64_t n, int64_t axis, const Tensor& prepend,
                            const Tensor& append) {
  std::vector<Tensor> parts = {prepend, x, append};
  std::erase_if(parts, [](const Tensor& part) { return !part.defined(); });
  return diff(parts.size() > 1 ? concat(parts, axis) : x, n, axis);
}

constexpr double kDegree = std::numbers::pi / 180;
constexpr const char* kCloseParameters =
    "x|input, y|other, rtol=1e-05, atol=1e-08, equal_nan=False, name=None";
constexpr const char* kExtremeParameters =
    "x|input, axis|dim=None, keepdim|keepdims=False, name=None, *, out=None";

const Exports kMathExports{
    "tensor.math",
    {
        {"add_n", &add_n, "inputs: one_or_list, name=None", kFunction | kMethod,
         "The sum of tensors of one shape and dtype."},
        {"heaviside", &heaviside, "x|input, y|other, name=None", kFunction | kMethod,
         "1 where x is positive, y where it is zero, and 0 elsewhere."},
        {"fmax", &fmax, "x|input, y|other, name=None", kFunction | kMethod,
         "As maximum, but a number wins over NaN."},
        {"fmin", &fmin, "x|input, y|other, name=None", kFunction | kMethod,
         "As minimum, but a number wins over NaN."},
        {"lerp", &lerp, "x|input, y|other, weight, name=None", kFunction | kMethod | kInPlaceMethod,
         "x + weight * (y - x)."},
        {"logit", &logit, "x|input, eps=None, name=None", kFunction | kMethod | kInPlace,
         "log(x / (1 - x)), after clipping x to [eps, 1 - eps]."},
        {"stanh", +[](const Tensor& x, double a, double b) { return tanh(x * a) * b; },
         "x|input, scale_a=0.67, scale_b=1.7159, name=None", kFunction | kMethod,
         "scale_b * tanh(scale_a * x)."},
        {"rad2deg", +[](const Tensor& x) { return x * (1 / kDegree); }, "x|input, name=None",
         kFunction | kMethod, "Radians as degrees."},
        {"deg2rad", +[](const Tensor& x) { return x * kDegree; }, "x|input, name=None",
         kFunction | kMethod, "Degrees as radians."},
        {"amax",
         +[](const Tensor& x, const Dims& axes, bool keepdim) { return max(x, axes, keepdim); },
         kExtremeParameters, kFunction | kMethod, "The same as max."},
        {"amin",
         +[](const Tensor& x, const Dims& axes, bool keepdim) { return min(x, axes, keepdim); },
         kExtremeParameters, kFunction | kMethod, "The same as min."},
        {"nansum",
         +[](const Tensor& x, const Dims& axes, std::optional<DType> dtype, bool keepdim) {
           if (!dtype) return nansum(x, axes, keepdim);
           return cast(sum(cast(where(isnan(x), false, x), *dtype), axes, keepdim), *dtype);
         },
         "x|input, axis|dim=None, dtype=None, keepdim|keepdims=False, name=None",
         kFunction | kMethod, "As sum, with NaN as zero."},
        {"diff", &difference_of_joined,
         "x|input, n=1, axis|dim=-1, prepend=None, append=None, name=None, *, out=None",
         kFunction | kMethod, "The differences of neighbours along `axis`, taken n times."},
    },
};

const Exports kLogicExports{
    "tensor.logic",
    {
        {"isclose", &isclose, kCloseParameters, kFunction | kMethod,
         "Where |x - y| <= atol + rtol * |y|. Infinities are close only to themselves."},
        {"allclose", &allclose, kCloseParameters, kFunction | kMethod,
         "Whether isclose holds everywhere, as a 0-d tensor."},
        {"equal_all", &equal_all, "x|input, y|other, name=None", kFunction | kMethod,
         "Whether the shapes and all elements are equal, as a 0-d tensor."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"dist", +[](const Tensor& x, const Tensor& y, double p) { return norm(x - y, p); },
         "x|input, y|other, p=2, name=None", kFunction | kMethod, "The p-norm of all of x - y."},
    },
};

}  // namespace

const OpDef kAddN = composite("add_n");

Tensor add_n(const std::vector<Tensor>& terms) {
  return as_one_op(kAddN, terms, [&](const std::vector<Tensor>& terms) {
    check(!terms.empty(), "add_n", "needs at least one tensor");
    if (terms.size() == 1) return clone(terms[0]);
    Tensor total = without_halves(terms[0]);
    for (size_t i = 1; i < terms.size(); ++i) {
      check_alike(terms[0], terms[i], "add_n");
      total = total + terms[i];
    }
    return cast(total, terms[0].dtype());
  });
}

const OpDef kIsclose = composite("isclose");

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
  // Through sign, x gets its gradient of zero.
  return where(x == 0, y, where(x > 0, sign(x), false));
}

Tensor fmax(const Tensor& x, const Tensor& y) { return where((x >= y) | isnan(y), x, y); }
Tensor fmin(const Tensor& x, const Tensor& y) { return where((x <= y) | isnan(y), x, y); }

const OpDef kLerp = composite("lerp");

Tensor lerp(const Tensor& x, const Tensor& y, const Operand& weight) {
  return as_one_op(kLerp, x, y, [&](const Tensor& x, const Tensor& y) {
    check_type(is_inexact(x.dtype()) && y.dtype() == x.dtype(), "lerp",
               "needs floats of one dtype, not {} and {}", x.dtype(), y.dtype());
    const Tensor start = without_halves(x);
    return cast(start + (y - start) * weight, x.dtype());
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

Tensor nansum(const Tensor& x, const Dims& axes, bool keepdim) {
  return sum(where(isnan(x), false, x), axes, keepdim);
}

Tensor diff(const Tensor& x, int64_t n, int64_t axis) {
  check(n >= 1, "diff", "n={} is not positive", n);
  check(x.ndim() > 0, "diff", "a 0-d tensor has no neighbours");
  const int64_t length = x.shape(normalize_axis(axis, x.ndim(), "diff"));
  if (n >= length) return clone(narrow(x, axis, 0, 0));
  Tensor result = x;
  for (int64_t left = length - 1; left >= length - n; --left) {
    const Tensor later = narrow(result, axis, 1, left);
    const Tensor earlier = narrow(result, axis, 0, left);
    result = x.dtype() == kBool ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace oarlock
