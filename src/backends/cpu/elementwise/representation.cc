// Element-wise kernels that depend on how numbers are stored: shifts, signs, exponents, fractions
// and the special values.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementwise/representation.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/elementwise/scalar_loop-inl.h"
#include "backends/cpu/elementwise/vector_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using Integers = ScalarKernels<1, int32_t, int64_t>;
using Floats = ScalarKernels<1, float, double>;

template <class T>
HWY_INLINE T shifted_left(T x, T count) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kLast = 8 * sizeof(T) - 1;
  const Bits kept = static_cast<Bits>(count) <= kLast ? static_cast<Bits>(x) : 0;
  return static_cast<T>(kept << (count & kLast));
}

template <class T>
HWY_INLINE T shifted_right(T x, T count) {
  using Bits = hwy::MakeUnsigned<T>;
  constexpr Bits kLast = 8 * sizeof(T) - 1;
  return x >> (static_cast<Bits>(count) <= kLast ? static_cast<Bits>(count) : kLast);
}

// One of the two results of std::frexp.
template <bool kExponent, class V, class T = hn::TFromV<V>>
HWY_INLINE V part_of(V x) {
  using Limits = std::numeric_limits<T>;
  using Bits = hwy::MakeSigned<T>;
  const V magnitude = hn::Abs(x);
  const auto is_subnormal = hn::Lt(magnitude, splat(Limits::min()));
  const V normal = hn::IfThenElse(is_subnormal, magnitude * constant(x, 0x1p64), magnitude);
  const auto is_ordinary =
      hn::And(hn::Gt(magnitude, constant(x, 0)), hn::Le(magnitude, splat(Limits::max())));
  if constexpr (kExponent) {
    const auto field = hn::ShiftRight<Limits::digits - 1>(hn::BitCast(Tag<Bits>(), normal));
    const V exponent = hn::ConvertTo(Tag<T>(), field) - constant(x, Limits::max_exponent - 2);
    return hn::IfThenElseZero(is_ordinary,
                              exponent - hn::IfThenElseZero(is_subnormal, constant(x, 64)));
  } else {
    const V mantissa = hn::Or(hn::AndNot(splat(Limits::infinity()), normal), constant(x, 0.5));
    return hn::IfThenElse(is_ordinary, hn::CopySign(mantissa, x), x);
  }
}

template <class V>
HWY_INLINE V without_special_values(V x, V for_nan, V for_infinity) {
  const V infinity = constant(x, HUGE_VAL);
  const V high = hn::IfThenElse(hn::Eq(x, infinity), for_infinity, x);
  const V low = hn::IfThenElse(hn::Eq(x, hn::Neg(infinity)), hn::Neg(for_infinity), high);
  return hn::IfThenElse(hn::IsNaN(x), for_nan, low);
}

template <class V>
HWY_INLINE V angle_of_real(V x) {
  const V angle = hn::IfThenElseZero(hn::Lt(x, constant(x, 0)), constant(x, std::numbers::pi));
  return hn::IfThenElse(hn::IsNaN(x), x, angle);
}

// As std::nextafter. Magnitudes are in the order of their bits.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V neighbour(V x, V y) {
  using Bits = hwy::MakeSigned<T>;
  const auto bits = hn::BitCast(Tag<Bits>(), hn::Abs(x));
  const V zero = constant(x, 0);
  const V stepped = hn::IfThenElse(hn::Xor(hn::Lt(x, y), hn::Lt(x, zero)),
                                   hn::BitCast(Tag<T>(), bits + splat<Bits>(1)),
                                   hn::BitCast(Tag<T>(), bits - splat<Bits>(1)));
  const V from_zero = hn::CopySign(splat(std::numeric_limits<T>::denorm_min()), y);
  const V next = hn::IfThenElse(
      hn::Eq(x, y), y, hn::IfThenElse(hn::Eq(x, zero), from_zero, hn::CopySign(stepped, x)));
  return hn::IfThenElse(hn::Or(hn::IsNaN(x), hn::IsNaN(y)), x + y, next);
}

bool register_kernels() {
  Integers::binary("bitwise_left_shift",
                   [](auto x, auto y) HWY_ATTR { return shifted_left(x, y); });
  Integers::binary("bitwise_right_shift",
                   [](auto x, auto y) HWY_ATTR { return shifted_right(x, y); });
  Floats::unary("signbit", []<class T>(T x) { return std::bit_cast<hwy::MakeSigned<T>>(x) < 0; });
  Floats::binary("copysign", [](auto x, auto y) { return std::copysign(x, y); });
  register_vector<2, true>("nextafter", [](auto x, auto y) HWY_ATTR { return neighbour(x, y); });
  register_vector<1, true>("frac", [](auto x) HWY_ATTR { return x - hn::Trunc(x); });
  register_vector<1, true>("angle", [](auto x) HWY_ATTR { return angle_of_real(x); });
  register_vector<1, true>("exponent", [](auto x) HWY_ATTR { return part_of<true>(x); });
  register_vector<1, true>("mantissa", [](auto x) HWY_ATTR { return part_of<false>(x); });
  register_vector<1, true>("mantissa_slope", [](auto x) HWY_ATTR {
    const auto slope = part_of<false>(x) / x;
    return hn::IfThenElse(hn::IsNaN(slope), constant(x, 1), slope);
  });
  register_vector<3, true>("nan_to_num", [](auto x, auto nan, auto high) HWY_ATTR {
    return without_special_values(x, nan, high);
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
