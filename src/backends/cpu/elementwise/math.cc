// Element-wise transcendental functions and activations of real numbers.
#include <utility>

#include "backends/cpu/elementwise/loop.h"
#include "op/attrs/activation.h"
#include "op/attrs/epilogue.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementwise/math.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/elementwise/vector_loop-inl.h"
#include "backends/cpu/simd/activations-inl.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

template <class V>
HWY_INLINE V gelu_cubic(V x, double cubic_factor) {
  return x * hn::MulAdd(x * x, constant(x, cubic_factor * kGeluCubic), constant(x, kGeluLinear));
}

// For functions of slope 1 through the origin, where SLEEF loses the smallest subnormal.
template <class V>
HWY_INLINE V keeping_subnormals(V x, V result) {
  const V smallest_normal = splat(std::numeric_limits<hn::TFromV<V>>::min());
  return hn::IfThenElse(hn::Lt(hn::Abs(x), smallest_normal), x, result);
}

// SLEEF overflows just short of the largest number.
template <class V>
HWY_INLINE V power(V x, V y) {
  const V result = sleef_pow(x, y);
  const auto overflows = hn::Gt(hn::Abs(result), splat(std::numeric_limits<hn::TFromV<V>>::max()));
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<V>(), overflows))) return result;
  const V exact = lane_by_lane([](auto a, auto b) { return std::pow(a, b); }, x, y);
  return hn::IfThenElse(overflows, exact, result);
}

// x^0.5, which is not the root of -0 or of -infinity.
template <class V>
HWY_INLINE V half_power(V x) {
  const V infinity = constant(x, HUGE_VAL);
  return hn::IfThenElse(hn::Eq(x, hn::Neg(infinity)), infinity, hn::Sqrt(x) + constant(x, 0));
}

// The C library takes the lanes whose squares would overflow or vanish.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V hypotenuse(V x, V y) {
  constexpr double kLimit = sizeof(T) == 4 ? 0x1p50 : 0x1p480;
  const V size = hn::Abs(x) + hn::Abs(y);
  const auto is_plain =
      hn::Or(hn::Eq(size, constant(x, 0)),
             hn::And(hn::Gt(size, constant(x, 1 / kLimit)), hn::Lt(size, constant(x, kLimit))));
  const V root = hn::Sqrt(hn::MulAdd(x, x, y * y));
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), is_plain))) return root;
  return hn::IfThenElse(is_plain, root,
                        lane_by_lane([](T a, T b) { return std::hypot(a, b); }, x, y));
}

template <class V>
HWY_INLINE V sinc(V x) {
  const V t = x * constant(x, std::numbers::pi);
  return hn::IfThenElse(hn::Eq(x, constant(x, 0)), constant(x, 1), sleef_sin(t) / t);
}

// As std::fmod. A quotient that is whole and small enough is right or one too large, and what a
// fused multiply-add leaves of it is exact.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V truncated_rest(V x, V y) {
  const V dividend = hn::Abs(x);
  const V divisor = hn::Abs(y);
  const V quotient = hn::Trunc(dividend / divisor);
  const auto is_plain = hn::And(hn::Lt(quotient, splat(T{0.5} / std::numeric_limits<T>::epsilon())),
                                hn::Le(divisor, splat(std::numeric_limits<T>::max())));
  if (!HWY_NATIVE_FMA || HWY_UNLIKELY(!hn::AllTrue(Tag<T>(), is_plain))) {
    return lane_by_lane([](T a, T b) { return std::fmod(a, b); }, x, y);
  }
  const V rest = hn::NegMulAdd(quotient, divisor, dividend);
  return hn::CopySign(rest + hn::IfThenElseZero(hn::Lt(rest, splat(T{0})), divisor), x);
}

// Floor division as Python and NumPy define it: the remainder has the sign of the divisor.
template <bool kQuotient, class V>
HWY_INLINE V floor_division(V x, V y) {
  const V zero = constant(x, 0);
  const V one = constant(x, 1);
  const V rest = truncated_rest(x, y);
  const auto wraps = hn::AndNot(hn::Eq(rest, zero), hn::Xor(hn::Lt(rest, zero), hn::Lt(y, zero)));
  if constexpr (!kQuotient) return hn::CopySign(hn::IfThenElse(wraps, rest + y, rest), y);
  const V nearly_whole = (x - rest) / y - hn::IfThenElseZero(wraps, one);
  const V below = hn::Floor(nearly_whole);
  const V whole = below + hn::IfThenElseZero(hn::Gt(nearly_whole - below, constant(x, 0.5)), one);
  return hn::IfThenElse(hn::Eq(y, zero), x / y, hn::CopySign(whole, x / y));
}

// As minimum(maximum(x, low), high), which the compiler does not vectorise.
template <class V>
HWY_INLINE V clipped(V x, V low, V high) {
  const V raised = hn::IfThenElse(hn::Or(hn::Gt(x, low), hn::IsNaN(x)), x, low);
  return hn::IfThenElse(hn::Or(hn::Lt(raised, high), hn::IsNaN(raised)), raised, high);
}

// erfinv(x) / x is smooth in w = -log(1 - x^2). Two fits cover it within 4e-8, which is enough for
// float. For double, one step of Halley's method follows.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V inverse_erf(V x) {
  const V one = constant(x, 1);
  const V magnitude = hn::Abs(x);
  const V w = hn::Neg(sleef_log((one - magnitude) * (one + magnitude)));
  V ratio = polynomial(w - constant(x, 2.5), -8.93192593e-09, 2.33359673e-08, 4.68131347e-07,
                       -3.46398527e-06, -4.97241969e-06, 0.000218349386, -0.00125272639,
                       -0.00417739288, 0.246640279, 1.50140936);
  const auto is_central = hn::Lt(w, constant(x, 5));
  if (!hn::AllTrue(Tag<T>(), is_central)) {
    const V outer = polynomial(hn::Sqrt(w) - constant(x, 4), -4.0617758e-07, 1.59703957e-06,
                               1.59617276e-06, -1.55698822e-05, 2.51190583e-05, -2.11139258e-05,
                               4.48032531e-05, -0.000127980663, 0.000328916794, -0.000864934221,
                               0.00125773294, 1.00949276, 3.83978389);
    ratio = hn::IfThenElse(is_central, ratio, outer);
  }
  V y = magnitude * ratio;
  if constexpr (sizeof(T) == 8) {
    const auto normal = vector_gaussian(y * constant(x, std::numbers::sqrt2));
    // Near 1, erf(y) - x would cancel.
    const V excess = hn::IfThenElse(hn::Lt(y, one), hn::MulSub(y, erf_ratio(y * y), magnitude),
                                    (one - magnitude) - (normal.tail + normal.tail));
    y = y - excess / hn::MulAdd(y, excess, normal.density * constant(x, 2 * std::numbers::sqrt2));
  }
  return hn::CopySign(hn::IfThenElse(hn::Eq(magnitude, one), constant(x, HUGE_VAL), y), x);
}

// The one-lane fallback loses the sign of a zero result.
#define OARLOCK_ROUNDING(name, function) \
  register_vector<1, true>(name, [](auto x) HWY_ATTR { return hn::CopySign(hn::function(x), x); })
#define OARLOCK_MATH(name, function) \
  register_vector<1>(name, [](auto x) HWY_ATTR { return function(x); })
#define OARLOCK_UNIT_SLOPE(name, function) \
  register_vector<1>(name, [](auto x) HWY_ATTR { return keeping_subnormals(x, function(x)); })

bool register_kernels() {
  OARLOCK_ROUNDING("floor", Floor);
  OARLOCK_ROUNDING("ceil", Ceil);
  OARLOCK_ROUNDING("round", Round);
  OARLOCK_ROUNDING("trunc", Trunc);
  OARLOCK_MATH("sqrt", hn::Sqrt);
  OARLOCK_MATH("exp", vector_exp);
  OARLOCK_MATH("expm1", sleef_expm1);
  OARLOCK_MATH("log", sleef_log);
  OARLOCK_UNIT_SLOPE("log1p", sleef_log1p);
  OARLOCK_MATH("log2", sleef_log2);
  OARLOCK_MATH("log10", sleef_log10);
  OARLOCK_MATH("sin", sleef_sin);
  OARLOCK_MATH("sinc", sinc);
  OARLOCK_MATH("cos", sleef_cos);
  OARLOCK_UNIT_SLOPE("tan", sleef_tan);
  OARLOCK_MATH("asin", sleef_asin);
  OARLOCK_MATH("acos", sleef_acos);
  OARLOCK_MATH("atan", sleef_atan);
  OARLOCK_MATH("sinh", sleef_sinh);
  OARLOCK_MATH("cosh", sleef_cosh);
  OARLOCK_MATH("tanh", vector_tanh);
  OARLOCK_UNIT_SLOPE("asinh", sleef_asinh);
  OARLOCK_MATH("acosh", sleef_acosh);
  OARLOCK_MATH("atanh", sleef_atanh);
  OARLOCK_MATH("erf", vector_erf);
  OARLOCK_MATH("erfinv", inverse_erf);
  OARLOCK_MATH("sigmoid", vector_sigmoid);
  register_vector<1>("rsqrt", [](auto x) HWY_ATTR { return constant(x, 1) / hn::Sqrt(x); });
  register_vector<2>("pow", [](auto x, auto y) HWY_ATTR { return power(x, y); });
  register_vector<1>("logit", [](auto x) HWY_ATTR { return sleef_log(x / (constant(x, 1) - x)); });
  OARLOCK_MATH("half_power", half_power);
  register_vector<2>("floor_divide",
                     [](auto x, auto y) HWY_ATTR { return floor_division<true>(x, y); });
  register_vector<2>("remainder",
                     [](auto x, auto y) HWY_ATTR { return floor_division<false>(x, y); });
  register_vector<2>("hypot", [](auto x, auto y) HWY_ATTR { return hypotenuse(x, y); });
  register_vector<2>("atan2", [](auto y, auto x) HWY_ATTR { return sleef_atan2(y, x); });
  register_vector<3, true>(
      "clip", [](auto x, auto low, auto high) HWY_ATTR { return clipped(x, low, high); });

  OARLOCK_MATH("silu", activate<Activation::kSilu>);
  register_vector<2>("silu_grad", [](auto g, auto x) HWY_ATTR {
    return activation_gradient<Activation::kSilu>(g, x);
  });
  register_vector<2>("swiglu",
                     [](auto x, auto y) HWY_ATTR { return gated(x, vector_sigmoid(x)) * y; });
  register_vector<3>("swiglu_grad",
                     [](auto g, auto x, auto y) HWY_ATTR { return g * y * gate_slope(x, x); });
  OARLOCK_MATH("gelu", activate<Activation::kGelu>);
  register_vector<2>("gelu_grad", [](auto g, auto x) HWY_ATTR {
    const auto normal = vector_gaussian(x);
    return g * (normal.cumulative + gated(x, normal.density));
  });
  register_vector<1>("gelu_tanh",
                     [](auto x) HWY_ATTR { return gated(x, vector_sigmoid(gelu_cubic(x, 1))); });
  register_vector<2>("gelu_tanh_grad", [](auto g, auto x) HWY_ATTR {
    return g * gate_slope(gelu_cubic(x, 1), gelu_cubic(x, 3));
  });
  return true;
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {
HWY_EXPORT(register_kernels);
[[maybe_unused]] const bool kRegistered = HWY_DYNAMIC_DISPATCH(register_kernels)();
}  // namespace
}  // namespace oarlock::cpu
#endif
