// Floor division, remainders and integer powers, as Python and NumPy define them.
#include <cmath>
#include <utility>

#include "backends/cpu/scalar_loop-inl.h"

namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// The remainder has the sign of the divisor.
template <class T>
std::pair<T, T> divide_with_remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    check(y != 0, {}, "integer division of {} by zero", x);
    // The lowest integer over -1 would trap; it wraps instead.
    if (y == -1) return {static_cast<T>(-static_cast<std::make_unsigned_t<T>>(x)), 0};
    const T rest = x % y;
    if (rest != 0 && (rest < 0) != (y < 0)) return {x / y - 1, rest + y};
    return {x / y, rest};
  } else {
    T rest = std::fmod(x, y);
    if (y == 0) return {x / y, rest};
    T quotient = std::round((x - rest) / y);
    if (rest == 0) {
      rest = std::copysign(T(0), y);
    } else if ((rest < 0) != (y < 0)) {
      rest += y;
      quotient -= 1;
    }
    return {quotient == 0 ? std::copysign(T(0), x / y) : quotient, rest};
  }
}

template <class T>
T integer_power(T base, T exponent) {
  check(exponent >= 0, {}, "an integer cannot be raised to the negative power {}", exponent);
  std::make_unsigned_t<T> result = 1;
  for (std::make_unsigned_t<T> factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return static_cast<T>(result);
}

[[maybe_unused]] const bool kRegistered = [] {
  using Numbers = ScalarKernels<16, int32_t, int64_t, float, double>;
  Numbers::binary("floor_divide", [](auto x, auto y) { return divide_with_remainder(x, y).first; });
  Numbers::binary("remainder", [](auto x, auto y) { return divide_with_remainder(x, y).second; });
  ScalarKernels<16, int32_t, int64_t>::binary("pow",
                                              [](auto x, auto y) { return integer_power(x, y); });
  return true;
}();

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
