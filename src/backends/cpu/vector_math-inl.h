// Transcendental functions of vectors, right over their whole domain. The float ones that networks
// spend their time in are written here, to be inlined; the rest are SLEEF's.
#if defined(OARLOCK_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_VECTOR_MATH_INL_H
#undef OARLOCK_VECTOR_MATH_INL_H
#else
#define OARLOCK_VECTOR_MATH_INL_H
#endif

#include <numbers>

#include "backends/cpu/simd-inl.h"
#include "backends/cpu/sleef-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// The coefficients start with that of the highest power.
template <class... Rest>
HWY_INLINE Vec<float> polynomial(Vec<float> x, float highest, Rest... rest) {
  Vec<float> sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat<float>(rest))), ...);
  return sum;
}

// exp(x) = 2^exponent (1 + fraction), for |x| < 2^15.
struct SplitExp {
  Vec<int32_t> exponent;
  Vec<float> fraction;
};

HWY_INLINE SplitExp split_exp(Vec<float> x) {
  // Adding this rounds to an integer, and leaves that in the low bits.
  const Vec<float> rounder = splat(0x1.8p23F);
  const Vec<float> shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vec<float> n = shifted - rounder;
  // ln 2 in two parts, the first so short that its product with n is exact.
  const Vec<float> r =
      hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), x));
  const Vec<float> taylor =
      polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F);
  const Tag<int32_t> ints;
  return {hn::BitCast(ints, shifted) - hn::BitCast(ints, rounder), hn::MulAdd(r * r, taylor, r)};
}

HWY_INLINE Vec<float> power_of_two(Vec<int32_t> exponent) {
  return hn::BitCast(Tag<float>(), hn::ShiftLeft<23>(exponent + splat<int32_t>(127)));
}

// hn::Min loses NaN on some processors.
HWY_INLINE Vec<float> at_most(Vec<float> x, float bound) {
  return hn::IfThenElse(hn::Gt(x, splat(bound)), splat(bound), x);
}

HWY_INLINE Vec<float> vector_exp(Vec<float> x) {
  // Lanes that vanish are not computed: underflow is slow, and masked logits are common.
  const auto vanishes = hn::Lt(x, splat(-104.0F));
  const SplitExp parts = split_exp(hn::IfThenZeroElse(vanishes, at_most(x, 89.0F)));
  // Two factors reach the subnormals and infinity, which one cannot.
  const Vec<int32_t> half = hn::ShiftRight<1>(parts.exponent);
  const Vec<float> first = power_of_two(half);
  return hn::IfThenZeroElse(
      vanishes, hn::MulAdd(parts.fraction, first, first) * power_of_two(parts.exponent - half));
}

// With t = exp(2|x|) - 1, which does not cancel near zero, tanh |x| = t / (t + 2).
HWY_INLINE Vec<float> vector_tanh(Vec<float> x) {
  const Vec<float> magnitude = at_most(hn::Abs(x), 10.0F);
  const SplitExp parts = split_exp(magnitude + magnitude);
  const Vec<float> scale = power_of_two(parts.exponent);
  const Vec<float> t = hn::MulAdd(scale, parts.fraction, scale - splat(1.0F));
  return hn::CopySign(t / (t + splat(2.0F)), x);
}

HWY_INLINE Vec<double> vector_exp(Vec<double> x) {
  const auto vanishes = hn::Lt(x, splat(-746.0));
  return hn::IfThenZeroElse(vanishes, sleef_exp(hn::IfThenZeroElse(vanishes, x)));
}
HWY_INLINE Vec<double> vector_tanh(Vec<double> x) { return sleef_tanh(x); }

template <class V>
HWY_INLINE V vector_log(V x) {
  return sleef_log(x);
}
template <class V>
HWY_INLINE V vector_sin(V x) {
  return sleef_sin(x);
}
template <class V>
HWY_INLINE V vector_cos(V x) {
  return sleef_cos(x);
}

template <class V>
HWY_INLINE V vector_sigmoid(V x) {
  const V one = splat<hn::TFromV<V>>(1);
  const V small = vector_exp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(hn::Lt(x, splat<hn::TFromV<V>>(0)), small, one) / (one + small);
}

// The standard normal distribution at x.
template <class T>
struct Gaussian {
  Vec<T> cumulative;
  Vec<T> density;
};
inline constexpr double kGaussianPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

// The tail beyond |x| is exp(-x^2 / 2) t P(t), with t = 1 / (1 + |x| / 4). P is a least-squares
// fit on [0, 14.6], within 8e-8 in relative terms.
HWY_INLINE Gaussian<float> vector_gaussian(Vec<float> x) {
  const Vec<float> one = splat(1.0F);
  const Vec<float> magnitude = at_most(hn::Abs(x), 15.0F);
  const Vec<float> minus_half = magnitude * splat(-0.5F);
  const Vec<float> exponent = minus_half * magnitude;
  const Vec<float> rough = vector_exp(exponent);
  const Vec<float> bell = hn::MulAdd(rough, hn::MulSub(minus_half, magnitude, exponent), rough);
  const Vec<float> t = one / hn::MulAdd(magnitude, splat(0.25F), one);
  const Vec<float> tail =
      bell * (t * polynomial(t, 0.0255076159F, -0.151639536F, 0.29343608F, -0.202378377F,
                             0.19915773F, 0.0341502167F, 0.103402257F, 0.0985699296F, 0.09979406F));
  return {hn::IfThenElse(hn::Lt(x, splat(0.0F)), tail, one - tail),
          bell * splat<float>(kGaussianPeak)};
}

HWY_INLINE Gaussian<double> vector_gaussian(Vec<double> x) {
  return {splat(0.5) * sleef_erfc(x * splat(-1 / std::numbers::sqrt2)),
          vector_exp(x * x * splat(-0.5)) * splat(kGaussianPeak)};
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
