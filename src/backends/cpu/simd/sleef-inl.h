// SLEEF's functions on Highway's vectors: sleef_log(v) and so on. The prototypes are declared here
// because sleef.h shows only those of the instruction set that the compiler's flags name. The
// fallback calls the C library instead.
#if defined(OARLOCK_SLEEF_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_SLEEF_INL_H
#undef OARLOCK_SLEEF_INL_H
#else
#define OARLOCK_SLEEF_INL_H
#endif

#include <cmath>
#include <limits>

#include "backends/cpu/simd/simd-inl.h"

#undef OARLOCK_SLEEF_NAME
#if HWY_TARGET == HWY_AVX3
#define OARLOCK_SLEEF_NAME(name, type, ulp) OARLOCK_SLEEF_##type(name, 16, 8, ulp##avx512f)
#elif HWY_TARGET == HWY_AVX2
#define OARLOCK_SLEEF_NAME(name, type, ulp) OARLOCK_SLEEF_##type(name, 8, 4, ulp##avx2)
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
#define OARLOCK_SLEEF_NAME(name, type, ulp) OARLOCK_SLEEF_##type(name, 4, 2, ulp##advsimd)
#endif
#define OARLOCK_SLEEF_float(name, floats, doubles, suffix) Sleef_##name##f##floats##_##suffix
#define OARLOCK_SLEEF_double(name, floats, doubles, suffix) Sleef_##name##d##doubles##_##suffix

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

template <class Function, class V>
HWY_NOINLINE V lane_by_lane(const Function& function, V x, V y) {
  using T = hn::TFromV<V>;
  T first[kLanes<T>];
  T second[kLanes<T>];
  store(x, first);
  store(y, second);
  for (int64_t i = 0; i < kLanes<T>; ++i) first[i] = function(first[i], second[i]);
  return load(first);
}

// Replaces the lanes whose argument is beyond `limit` by the C library's result.
template <class Function, class V>
HWY_INLINE V beyond_limit(V result, V x, hn::TFromV<V> limit, const Function& function) {
  if (limit == std::numeric_limits<hn::TFromV<V>>::infinity()) return result;
  const auto beyond = hn::Gt(hn::Abs(x), splat(limit));
  if (HWY_LIKELY(hn::AllFalse(hn::DFromV<V>(), beyond))) return result;
  return hn::IfThenElse(beyond, lane_by_lane(function, x, x), result);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#undef OARLOCK_UNARY_FOR
#undef OARLOCK_BINARY_FOR
#ifdef OARLOCK_SLEEF_NAME
#define OARLOCK_UNARY_FOR(T, name, ulp, limit)                                              \
  extern "C" decltype(Vec<T>::raw) OARLOCK_SLEEF_NAME(name, T, ulp)(decltype(Vec<T>::raw)); \
  HWY_INLINE Vec<T> sleef_##name(Vec<T> x) {                                                \
    return beyond_limit(Vec<T>{OARLOCK_SLEEF_NAME(name, T, ulp)(x.raw)}, x, limit,          \
                        [](T value, T) { return std::name(value); });                       \
  }
#define OARLOCK_BINARY_FOR(T, name, ulp)                                                    \
  extern "C" decltype(Vec<T>::raw) OARLOCK_SLEEF_NAME(name, T, ulp)(decltype(Vec<T>::raw),  \
                                                                    decltype(Vec<T>::raw)); \
  HWY_INLINE Vec<T> sleef_##name(Vec<T> x, Vec<T> y) {                                      \
    return Vec<T>{OARLOCK_SLEEF_NAME(name, T, ulp)(x.raw, y.raw)};                          \
  }
#else
#define OARLOCK_UNARY_FOR(T, name, ulp, limit)                              \
  HWY_INLINE Vec<T> sleef_##name(Vec<T> x) {                                \
    return lane_by_lane([](T value, T) { return std::name(value); }, x, x); \
  }
#define OARLOCK_BINARY_FOR(T, name, ulp)                                 \
  HWY_INLINE Vec<T> sleef_##name(Vec<T> x, Vec<T> y) {                   \
    return lane_by_lane([](T a, T b) { return std::name(a, b); }, x, y); \
  }
#endif
// SLEEF overflows early in some functions; the limits say up to where it is right.
#define OARLOCK_LIMITED_UNARY(name, ulp, float_limit, double_limit) \
  OARLOCK_UNARY_FOR(float, name, ulp, float_limit)                  \
  OARLOCK_UNARY_FOR(double, name, ulp, double_limit)
#define OARLOCK_UNARY(name, ulp) OARLOCK_LIMITED_UNARY(name, ulp, HUGE_VALF, HUGE_VAL)
#define OARLOCK_BINARY(name, ulp) \
  OARLOCK_BINARY_FOR(float, name, ulp) OARLOCK_BINARY_FOR(double, name, ulp)
// NOLINTEND(bugprone-macro-parentheses)

OARLOCK_LIMITED_UNARY(expm1, u10, 88.0F, 709.0)
OARLOCK_UNARY(log, u10)
OARLOCK_UNARY(log2, u10)
OARLOCK_UNARY(log10, u10)
OARLOCK_LIMITED_UNARY(log1p, u10, 1e37F, 1e306)
OARLOCK_UNARY(sin, u35)
OARLOCK_UNARY(cos, u35)
OARLOCK_UNARY(tan, u10)
OARLOCK_UNARY(asin, u10)
OARLOCK_UNARY(acos, u10)
OARLOCK_UNARY(atan, u10)
OARLOCK_LIMITED_UNARY(sinh, u10, 88.0F, 709.0)
OARLOCK_LIMITED_UNARY(cosh, u10, 88.0F, 709.0)
OARLOCK_LIMITED_UNARY(asinh, u10, 1e18F, 1e153)
OARLOCK_LIMITED_UNARY(acosh, u10, 1e18F, 1e153)
OARLOCK_UNARY(atanh, u10)
OARLOCK_BINARY(pow, u10)
OARLOCK_BINARY(atan2, u10)

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
