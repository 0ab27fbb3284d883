// The activations that both element-wise kernels and epilogues compute. Include after simd-inl.h.
#if defined(OARLOCK_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_ACTIVATIONS_INL_H
#undef OARLOCK_ACTIVATIONS_INL_H
#else
#define OARLOCK_ACTIVATIONS_INL_H
#endif

#include "backends/cpu/elementwise/vector_loop-inl.h"
#include "backends/cpu/simd/vector_math-inl.h"
#include "op/attrs/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V at_least(V x, hn::TFromV<V> bound) {
  return hn::IfThenElse(hn::Lt(x, splat(bound)), splat(bound), x);
}

// `first` and `second` are the op's other operands. A NaN passes through each.
template <Activation kActivation, class V>
HWY_INLINE V activate(V x, [[maybe_unused]] V first = V(), [[maybe_unused]] V second = V()) {
  using enum Activation;
  if constexpr (kActivation == kRelu) {
    return hn::IfThenZeroElse(hn::Le(x, constant(x, 0)), x);
  } else if constexpr (kActivation == kHardtanh) {
    return hn::IfThenElse(hn::Lt(x, first), first, hn::IfThenElse(hn::Gt(x, second), second, x));
  } else if constexpr (kActivation == kLeakyRelu) {
    return hn::IfThenElse(hn::Lt(x, constant(x, 0)), x * first, x);
  } else if constexpr (kActivation == kHardswish) {
    const V bounded = at_least(x, -3);
    return bounded * hn::Min((bounded + constant(x, 3)) * constant(x, 1.0 / 6), constant(x, 1));
  } else if constexpr (kActivation == kSigmoid) {
    return vector_sigmoid(x);
  } else if constexpr (kActivation == kSilu) {
    return gated(x, vector_sigmoid(x));
  } else if constexpr (kActivation == kGelu) {
    return gated(x, vector_gaussian(x).cumulative);
  } else {
    return x;
  }
}

// The derivative of x sigmoid(u(x)), given x u'(x).
template <class V>
HWY_INLINE V gate_slope(V u, V x_times_slope) {
  const V s = vector_sigmoid(u);
  return s + gated(x_times_slope, s * (constant(u, 1) - s));
}

// `g` times the slope at x.
template <Activation kActivation, class V>
HWY_INLINE V activation_gradient(V g, [[maybe_unused]] V x) {
  using enum Activation;
  if constexpr (kActivation == kRelu) {
    return hn::IfThenZeroElse(hn::Le(x, constant(x, 0)), g);
  } else if constexpr (kActivation == kHardswish) {
    const V slope = hn::MulAdd(x, constant(x, 1.0 / 3), constant(x, 0.5));
    return hn::IfThenZeroElse(hn::Le(x, constant(x, -3)),
                              hn::IfThenElse(hn::Ge(x, constant(x, 3)), g, g * slope));
  } else if constexpr (kActivation == kSilu) {
    return g * gate_slope(x, x);
  } else {
    static_assert(kActivation == kNone);
    return g;
  }
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
