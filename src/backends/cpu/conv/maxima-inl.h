// The comparisons of max pooling, in forms that the compiler vectorises.
#if defined(OARLOCK_MAXIMA_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_MAXIMA_INL_H
#undef OARLOCK_MAXIMA_INL_H
#else
#define OARLOCK_MAXIMA_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// On the bits, or the compiler would turn the choice into a branch or a slow masked store.
template <class T>
HWY_INLINE T choose(bool condition, T yes, T no) {
  using Bits = hwy::MakeUnsigned<T>;
  const Bits mask = -static_cast<Bits>(condition);
  return __builtin_bit_cast(
      T, (__builtin_bit_cast(Bits, yes) & mask) | (__builtin_bit_cast(Bits, no) & ~mask));
}

// NaN beats everything, and only NaN beats NaN.
template <class T>
HWY_INLINE bool beats(T value, T best) {
  // NOLINTNEXTLINE(misc-redundant-expression): a test for NaN that vectorises.
  return (static_cast<int>(value > best) | static_cast<int>(value != value)) != 0;
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
