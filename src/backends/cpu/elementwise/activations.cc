// Element-wise kernels of the rectifiers and of the binary cross-entropies.
#include "backends/cpu/elementwise/loop.h"
#include "op/attrs/binary_loss.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementwise/activations.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/elementwise/scalar_loop-inl.h"
#include "backends/cpu/simd/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using Floats = ScalarKernels<1, float, double>;

// exp(x) - 1 for x <= 0, which does not cancel near zero.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V negative_expm1(V x) {
  const SplitExp<T> parts = split_exp(at_least(x, -40));
  const V scale = power_of_two<T>(parts.exponent);
  return hn::MulAdd(scale, parts.fraction, scale - splat<T>(1));
}

// log(1 + exp(x)) - max(x, 0). With t = exp(-|x|) and s = t / (2 + t), which is at most 1/3, it is
// 2 atanh(s): twice the sum of s^n / n over odd n.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V softplus_excess(V x) {
  const V t = vector_exp(hn::Neg(hn::Abs(x)));
  const V twice_s = t / hn::MulAdd(t, splat<T>(0.5), splat<T>(1));
  // The bound keeps subnormals, which are slow, out of the series.
  const V s = at_least(twice_s, T{0x1p-30}) * splat<T>(0.5);
  const V square = s * s;
  constexpr int kLastPower = sizeof(T) == 4 ? 13 : 31;
  V series = splat(T{1} / kLastPower);
  for (int n = kLastPower - 2; n > 0; n -= 2) {
    series = hn::MulAdd(series, square, splat(T{1} / static_cast<T>(n)));
  }
  return twice_s * series;
}

template <class V>
HWY_INLINE V softplus(V x, V beta, V threshold) {
  const V scaled = x * beta;
  const V linear = hn::IfThenZeroElse(hn::Le(scaled, constant(x, 0)), x);
  return hn::IfThenElse(hn::Gt(scaled, threshold), x, linear + softplus_excess(scaled) / beta);
}

// With e = exp(x) and n = e (e + 2), tanh(softplus(x)) = n / (n + 2). It is 1 beyond this bound.
constexpr double kMishSaturation = 21;

template <class V>
HWY_INLINE V mish(V x) {
  const V two = constant(x, 2);
  const V e = vector_exp(at_most(x, kMishSaturation));
  const V n = e * (e + two);
  return gated(x, n / (n + two));
}

template <class V>
HWY_INLINE V mish_slope(V x) {
  const V one = constant(x, 1);
  const V two = constant(x, 2);
  const V bounded = at_most(x, kMishSaturation);
  const V e = vector_exp(bounded);
  const V n = e * (e + two);
  const V inverse = one / (n + two);
  return n * inverse + gated(bounded, constant(x, 4) * (e * inverse) * ((e + one) * inverse));
}

template <class V>
HWY_INLINE V binary_cross_entropy(V p, V label) {
  const V of_one = at_least(sleef_log(p), kLowestLogProbability);
  const V of_zero = at_least(sleef_log1p(hn::Neg(p)), kLowestLogProbability);
  return (label - constant(p, 1)) * of_zero - label * of_one;
}

template <class V>
HWY_INLINE V logistic_loss(V x, V label) {
  const V share = hn::IfThenElseZero(hn::Gt(x, constant(x, 0)), constant(x, 1)) - label;
  return hn::IfThenZeroElse(hn::Eq(label, constant(x, kIgnoredBinaryLabel)),
                            gated(x, share) + softplus_excess(x));
}

bool register_kernels() {
  register_vector<2>("elu", [](auto x, auto alpha) HWY_ATTR {
    return hn::IfThenElse(hn::Gt(x, constant(x, 0)), x, alpha * negative_expm1(at_most(x, 0)));
  });
  register_vector<3>("elu_grad", [](auto g, auto x, auto alpha) HWY_ATTR {
    return hn::IfThenElse(hn::Gt(x, constant(x, 0)), g, g * alpha * vector_exp(at_most(x, 0)));
  });
  register_vector<3>("softplus", [](auto x, auto beta, auto threshold)
                                     HWY_ATTR { return softplus(x, beta, threshold); });
  register_vector<3>("softplus_slope", [](auto x, auto beta, auto threshold) HWY_ATTR {
    return hn::IfThenElse(hn::Gt(x * beta, threshold), constant(x, 1), vector_sigmoid(x * beta));
  });
  register_vector<1>("mish", [](auto x) HWY_ATTR { return mish(x); });
  register_vector<2>("mish_grad", [](auto g, auto x) HWY_ATTR { return g * mish_slope(x); });
  register_vector<1, true>("hardswish",
                           [](auto x) HWY_ATTR { return activate<Activation::kHardswish>(x); });
  register_vector<2, true>("hardswish_grad", [](auto g, auto x) HWY_ATTR {
    return activation_gradient<Activation::kHardswish>(g, x);
  });
  register_vector<3, true>("hardtanh", [](auto x, auto low, auto high) HWY_ATTR {
    return activate<Activation::kHardtanh>(x, low, high);
  });
  register_vector<2, true>("leaky_relu", [](auto x, auto slope) HWY_ATTR {
    return activate<Activation::kLeakyRelu>(x, slope);
  });
  register_vector<2, true>("prelu", [](auto x, auto weight) HWY_ATTR {
    return hn::IfThenElse(hn::Gt(x, constant(x, 0)), x, x * weight);
  });
  register_vector<3, true>("clipped_line", [](auto x, auto slope, auto offset) HWY_ATTR {
    return activate<Activation::kHardtanh>(x * slope + offset, constant(x, 0), constant(x, 1));
  });
  Floats::ternary("is_saturated",
                  [](auto x, auto low, auto high) -> bool { return (x <= low) | (x >= high); });
  register_vector<1, true>("softsign",
                           [](auto x) HWY_ATTR { return x / (hn::Abs(x) + constant(x, 1)); });
  register_vector<2>("binary_cross_entropy",
                     [](auto p, auto label) HWY_ATTR { return binary_cross_entropy(p, label); });
  register_vector<2>("logistic_loss",
                     [](auto x, auto label) HWY_ATTR { return logistic_loss(x, label); });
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
