// Floor division, remainders, divisors and powers of integers, as Python and NumPy define them.
#include <span>
#include <utility>

#include "backends/cpu/elementwise/scalar_loop-inl.h"
#include "backends/cpu/elementwise/strided_copy.h"

namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// The remainder has the sign of the divisor.
template <class T>
std::pair<T, T> divide_with_remainder(T x, T y) {
  check(y != 0, {}, "integer division by zero");
  // The lowest integer over -1 would trap; it wraps instead.
  if (y == -1) return {static_cast<T>(-static_cast<std::make_unsigned_t<T>>(x)), 0};
  const T rest = x % y;
  if (rest != 0 && (rest < 0) != (y < 0)) return {x / y - 1, rest + y};
  return {x / y, rest};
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

// The second operand alone decides whether these fail.
template <class T, T (*kFunction)(T, T)>
void register_checked(const char* op) {
  constexpr auto kCall = [](T x, T y) { return kFunction(x, y); };
  static constexpr const Loop& kLoop = ScalarLoop<decltype(kCall), 16, T, T>::kLoop;
  const auto try_out = [](const OpCall& call) {
    if (call.out().numel() == 0) return;
    const Tensor y = with_layout(call.in(1), call.in(1).strides(), dtype_of<T>());
    for (const T value : std::span(host_data<T>(y), y.numel())) kFunction(1, value);
  };
  register_kernel({.op = op,
                   .dtypes = computed_as<T>(),
                   .run = run_loop<kLoop>,
                   .strided = kAllInputs,
                   .check_values = try_out,
                   .checked = input(1)});
}

template <class T>
T quotient(T x, T y) {
  return divide_with_remainder(x, y).first;
}

template <class T>
T rest(T x, T y) {
  return divide_with_remainder(x, y).second;
}

// Unsigned, so that the lowest integer has one too.
template <class T>
auto magnitude(T x) {
  const auto bits = static_cast<std::make_unsigned_t<T>>(x);
  return x < 0 ? -bits : bits;
}

// Quicker than the binary algorithm of std::gcd, whose branches are hard to predict.
template <class T>
T euclid(T a, T b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a;
}

template <class T>
void register_integer_kernels() {
  ScalarKernels<128, T>::binary(
      "gcd", [](T x, T y) { return static_cast<T>(euclid(magnitude(x), magnitude(y))); });
  ScalarKernels<128, T>::binary("lcm", [](T x, T y) {
    if (x == 0) return x;
    return static_cast<T>(magnitude(x) / euclid(magnitude(x), magnitude(y)) * magnitude(y));
  });
  register_checked<T, quotient<T>>("floor_divide");
  register_checked<T, rest<T>>("remainder");
  register_checked<T, integer_power<T>>("pow");
}

[[maybe_unused]] const bool kRegistered = [] {
  register_integer_kernels<int32_t>();
  register_integer_kernels<int64_t>();
  return true;
}();

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
