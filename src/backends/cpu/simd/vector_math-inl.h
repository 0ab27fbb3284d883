// Transcendental functions of vectors, right over their whole domain. Those that networks
// spend their time in are written here, to be inlined; the rest are SLEEF's.
#if defined(OARLOCK_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_VECTOR_MATH_INL_H
#undef OARLOCK_VECTOR_MATH_INL_H
#else
#define OARLOCK_VECTOR_MATH_INL_H
#endif

#include <numbers>

#include "backends/cpu/simd/simd-inl.h"
#include "backends/cpu/simd/sleef-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// The coefficients start with that of the highest power.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, hn::TFromV<V> highest, Rest... rest) {
  V sum = splat(highest);
  ((sum = hn::MulAdd(sum, x, splat<hn::TFromV<V>>(rest))), ...);
  return sum;
}

template <class T>
using Exponents = Vec<hwy::MakeSigned<T>>;

// exp(x) = 2^exponent (1 + fraction), for |x| < 2^15.
template <class T>
struct SplitExp {
  Exponents<T> exponent;
  Vec<T> fraction;
};

template <class V, class T = hn::TFromV<V>>
HWY_INLINE SplitExp<T> split_exp(V x) {
  constexpr bool kIsFloat = sizeof(T) == 4;
  // Adding this rounds to an integer, and leaves that in the low bits.
  const V rounder = splat<T>(kIsFloat ? 0x1.8p23 : 0x1.8p52);
  const V shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), rounder);
  const V n = shifted - rounder;
  // ln 2 in two parts, the first so short that its product with n is exact.
  const V r =
      hn::NegMulAdd(n, splat<T>(kIsFloat ? -2.12194440e-4 : 1.90821492927058770002e-10),
                    hn::NegMulAdd(n, splat<T>(kIsFloat ? 0.693359375 : 0x1.62e42feep-1), x));
  V rest;  // (exp(r) - 1 - r) / r^2, as a Taylor series or a Chebyshev fit.
  if constexpr (kIsFloat) {
    rest = polynomial(r, 1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F);
  } else {
    rest = polynomial(r, 2.0914686968086876e-09, 2.5105217004720745e-08, 2.7557273643110297e-07,
                      2.7557255400206422e-06, 2.4801587325547743e-05, 0.00019841269874820627,
                      0.0013888888888883748, 0.0083333333333261358, 0.041666666666666671,
                      0.16666666666666671, 0.5);
  }
  const Tag<hwy::MakeSigned<T>> ints;
  return {hn::BitCast(ints, shifted) - hn::BitCast(ints, rounder), hn::MulAdd(r * r, rest, r)};
}

template <class T>
HWY_INLINE Vec<T> power_of_two(Exponents<T> exponent) {
  using Limits = std::numeric_limits<T>;
  const auto biased = exponent + splat<hwy::MakeSigned<T>>(Limits::max_exponent - 1);
  return hn::BitCast(Tag<T>(), hn::ShiftLeft<Limits::digits - 1>(biased));
}

// hn::Min loses NaN on some processors.
template <class V>
HWY_INLINE V at_most(V x, hn::TFromV<V> bound) {
  return hn::IfThenElse(hn::Gt(x, splat(bound)), splat(bound), x);
}

// For x whose exponential is a normal number.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V moderate_exp(V x) {
  const SplitExp<T> parts = split_exp(x);
  const V scale = power_of_two<T>(parts.exponent);
  return hn::MulAdd(parts.fraction, scale, scale);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V vector_exp(V x) {
  constexpr bool kIsFloat = sizeof(T) == 4;
  // Both ways give the same bits.
  if (HWY_LIKELY(hn::AllTrue(Tag<T>(), hn::Lt(hn::Abs(x), splat<T>(kIsFloat ? 60 : 600))))) {
    return moderate_exp(x);
  }
  // Lanes that vanish are not computed: underflow is slow, and masked logits are common.
  const auto vanishes = hn::Lt(x, splat<T>(kIsFloat ? -104 : -746));
  const SplitExp<T> parts =
      split_exp(hn::IfThenZeroElse(vanishes, at_most(x, kIsFloat ? 89 : 710)));
  // Two factors reach the subnormals and infinity, which one cannot.
  const Exponents<T> half = hn::ShiftRight<1>(parts.exponent);
  const V first = power_of_two<T>(half);
  return hn::IfThenZeroElse(
      vanishes, hn::MulAdd(parts.fraction, first, first) * power_of_two<T>(parts.exponent - half));
}

// With t = exp(2|x|) - 1, which does not cancel near zero, tanh |x| = t / (t + 2).
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V vector_tanh(V x) {
  const V magnitude = at_most(hn::Abs(x), sizeof(T) == 4 ? 10 : 20);
  const SplitExp<T> parts = split_exp(magnitude + magnitude);
  const V scale = power_of_two<T>(parts.exponent);
  const V t = hn::MulAdd(scale, parts.fraction, scale - splat<T>(1));
  return hn::CopySign(t / (t + splat<T>(2)), x);
}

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
  Vec<T> tail;  // The mass beyond |x|.
  Vec<T> cumulative;
  Vec<T> density;
};
inline constexpr double kGaussianPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

// The tail is exp(-x^2 / 2) t P(t), with t = 1 / (1 + |x| / 4). P is a fit on [0, 14.6] within 8e-8
// in relative terms, or on [0, 39] within 2e-16.
HWY_INLINE Vec<float> tail_factor(Vec<float> t) {
  return polynomial(t, 0.0255076159F, -0.151639536F, 0.29343608F, -0.202378377F, 0.19915773F,
                    0.0341502167F, 0.103402257F, 0.0985699296F, 0.09979406F);
}
HWY_INLINE Vec<double> tail_factor(Vec<double> t) {
  const Vec<double> u = t - splat(0.5);
  const Vec<double> v = u * u;  // Odd and even powers apart, for two short chains.
  return hn::MulAdd(
      u,
      polynomial(v, -0.0011521926588516777, -0.00095365619589834138, 0.0047022322705230421,
                 -0.0082814209409635166, 0.012112650405959201, -0.01799307711607577,
                 0.02958009900761498, -0.052186188978941526, 0.06032151170484696,
                 0.37304371591954721, 0.30394832098594549),
      polynomial(v, 0.003087661159319877, -0.00494692518758364, 0.0043489020247506538,
                 -0.0025712321911593589, 0.0007338142534807293, -0.00048855491213109102,
                 0.0085340392625427291, -0.055675077990564079, 0.24158629956550129,
                 0.38713740074220448, 0.18882128260393788));
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE Gaussian<T> vector_gaussian(V x) {
  const V one = splat<T>(1);
  const V magnitude = at_most(hn::Abs(x), sizeof(T) == 4 ? 15 : 39);
  const V minus_half = magnitude * splat<T>(-0.5);
  const V exponent = minus_half * magnitude;
  const V rough = vector_exp(exponent);
  const V bell = hn::MulAdd(rough, hn::MulSub(minus_half, magnitude, exponent), rough);
  const V t = one / hn::MulAdd(magnitude, splat<T>(0.25), one);
  const V tail = bell * (t * tail_factor(t));
  return {tail, hn::IfThenElse(hn::Lt(x, splat<T>(0)), tail, one - tail),
          bell * splat<T>(kGaussianPeak)};
}

// erf(x) / x for |x| <= 1, by Chebyshev fits in x^2.
HWY_INLINE Vec<float> erf_ratio(Vec<float> square) {
  return polynomial(square, 7.87587506e-05F, -0.000801686429F, 0.00518908742F, -0.026854212F,
                    0.112835947F, -0.376126267F, 1.12837917F);
}
HWY_INLINE Vec<double> erf_ratio(Vec<double> square) {
  return polynomial(square, 5.9571761477489113e-11, -1.1372848856791674e-09, 1.4659775274047436e-08,
                    -1.6350312701054695e-07, 1.6461000484121368e-06, -1.4925595266831182e-05,
                    0.0001205533111164271, -0.000854832698083379, 0.0052239776248180145,
                    -0.026866170645076792, 0.11283791670954879, -0.37612638903183748,
                    1.1283791670955126);
}

template <class V, class T = hn::TFromV<V>>
HWY_INLINE V vector_erf(V x) {
  const V one = splat<T>(1);
  const auto is_small = hn::Lt(hn::Abs(x), one);
  const V small = x * erf_ratio(x * x);
  if (hn::AllTrue(Tag<T>(), is_small)) return small;
  const V tail = vector_gaussian(at_most(hn::Abs(x), 7) * splat(std::numbers::sqrt2_v<T>)).tail;
  return hn::IfThenElse(is_small, small, hn::CopySign(one - (tail + tail), x));
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
