// Element-wise arithmetic, comparison and logic on real numbers: exact operations, which the
// compiler vectorises by itself.
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/elementwise/arithmetic.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/elementwise/scalar_loop-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using Bools = ScalarKernels<1, bool>;
using Integers = ScalarKernels<1, int32_t, int64_t>;
using Floats = ScalarKernels<1, float, double>;
using Numbers = ScalarKernels<1, int32_t, int64_t, float, double>;
using Ordered = ScalarKernels<1, bool, int32_t, int64_t, float, double>;
using Bits = ScalarKernels<1, bool, int32_t, int64_t>;

// Integers wrap around, which only unsigned ones may.
template <class T>
HWY_INLINE auto wrapping(T value) {
  if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

// The lambdas of one line each would drown in formatting. `x != x` tests for NaN, and `|` keeps
// branches out of the loops.
// NOLINTBEGIN(misc-redundant-expression)
// clang-format off
void register_arithmetic() {
  Numbers::binary("add", []<class T>(T x, T y) { return T(wrapping(x) + wrapping(y)); });
  Numbers::binary("subtract", []<class T>(T x, T y) { return T(wrapping(x) - wrapping(y)); });
  Numbers::binary("multiply", []<class T>(T x, T y) { return T(wrapping(x) * wrapping(y)); });
  Bools::binary("add", [](bool x, bool y) { return x || y; });
  Bools::binary("multiply", [](bool x, bool y) { return x && y; });
  Floats::binary("divide", [](auto x, auto y) { return x / y; });
  Numbers::unary("neg", []<class T>(T x) { return T(-wrapping(x)); });
  Numbers::unary("square", []<class T>(T x) { return T(wrapping(x) * wrapping(x)); });
  Floats::unary("cube", [](auto x) { return x * x * x; });
  Floats::unary("reciprocal", [](auto x) { return 1 / x; });
  Floats::unary("abs", [](auto x) { return std::fabs(x); });
  Integers::unary("abs", []<class T>(T x) { return x < 0 ? T(-wrapping(x)) : x; });
  Numbers::unary("sign", []<class T>(T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? T(0) : x; });
  Ordered::binary("maximum", [](auto x, auto y) { return ((x > y) | (x != x)) ? x : y; });
  Ordered::binary("minimum", [](auto x, auto y) { return ((x < y) | (x != x)) ? x : y; });
  Floats::ternary("clip_grad", []<class T>(T g, T x, T y) { return ((x == y) | (x != x)) ? g : T(0); });
  Floats::ternary("leaky_relu_grad", [](auto g, auto x, auto slope) { return x < 0 ? g * slope : g; });
  Floats::ternary("dropout_grad", []<class T>(T g, T survives, T scale) { return (survives != 0 ? g : T(0)) * scale; });
  Numbers::unary("relu", []<class T>(T x) { return x <= 0 ? T(0) : x; });
  Floats::binary("relu_grad", []<class T>(T g, T y) { return y <= 0 ? T(0) : g; });
  Floats::binary("tanh_grad", [](auto g, auto y) { return g * ((1 - y) * (1 + y)); });
  Floats::ternary("tanh_curvature", [](auto a, auto b, auto c) { return a * b * (c * -2); });
  Floats::binary("sigmoid_grad", [](auto g, auto y) { return g * (y * (1 - y)); });
}

void register_logic() {
  Ordered::binary("equal", [](auto x, auto y) { return x == y; });
  Ordered::binary("not_equal", [](auto x, auto y) { return x != y; });
  Ordered::binary("less_than", [](auto x, auto y) { return x < y; });
  Ordered::binary("less_equal", [](auto x, auto y) { return x <= y; });
  Ordered::select("where", [](bool condition, auto x, auto y) { return condition ? x : y; });
  Bits::binary("bitwise_and", []<class T>(T x, T y) { return T(x & y); });
  Bits::binary("bitwise_or", []<class T>(T x, T y) { return T(x | y); });
  Bits::binary("bitwise_xor", []<class T>(T x, T y) { return T(x ^ y); });
  Integers::unary("bitwise_not", [](auto x) { return ~x; });
  Bools::unary("bitwise_not", [](bool x) { return !x; });
}
// clang-format on
// NOLINTEND(misc-redundant-expression)

const Loop* find_multiply_then_add(DType dtype) {
  using Function = decltype([](auto x, auto y, auto z) { return x * y + z; });
  if (dtype == kFloat32) return &ScalarLoop<Function, 1, float, float, float>::kLoop;
  return dtype == kFloat64 ? &ScalarLoop<Function, 1, double, double, double>::kLoop : nullptr;
}

bool register_kernels() {
  register_arithmetic();
  register_logic();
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
HWY_EXPORT(find_multiply_then_add);
}  // namespace

const Loop* multiply_then_add(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(find_multiply_then_add)(dtype);
}
}  // namespace oarlock::cpu
#endif
