// Element-wise kernels on complex numbers, from the standard library.
#include <complex>
#include <numbers>

#include "backends/cpu/elementwise/scalar_loop-inl.h"

namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using Cheap = ScalarKernels<4, std::complex<float>, std::complex<double>>;
using Costly = ScalarKernels<128, std::complex<float>, std::complex<double>>;

// Whole powers by multiplication: exp(y log x) is inexact for them, and NaN at zero.
template <class T>
T power(T base, T exponent) {
  const auto whole = std::fabs(exponent.real());
  if (exponent.imag() != 0 || whole != std::floor(whole) || whole > 100) {
    return base == T(0) && exponent.real() > 0 ? T(0) : std::pow(base, exponent);
  }
  T result = 1;
  for (auto rest = static_cast<int>(whole); rest > 0; rest /= 2, base *= base) {
    if (rest % 2 != 0) result *= base;
  }
  return exponent.real() < 0 ? T(1) / result : result;
}

// As in NumPy, with no second try for infinities, which would keep the loop from being vectorised.
template <class R>
std::complex<R> times(std::complex<R> x, std::complex<R> y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

// exp(x) - 1 and log(1 + x) without cancellation near zero.
template <class R>
std::complex<R> exp_minus_one(std::complex<R> x) {
  const R half_sine = std::sin(x.imag() / 2);
  return {std::expm1(x.real()) * std::cos(x.imag()) - 2 * half_sine * half_sine,
          std::exp(x.real()) * std::sin(x.imag())};
}

template <class R>
std::complex<R> log_one_plus(std::complex<R> x) {
  if (!(std::abs(x) < R(0.5))) return std::log(R(1) + x);
  return {std::log1p(x.real() * (2 + x.real()) + x.imag() * x.imag()) / 2, std::arg(R(1) + x)};
}

[[maybe_unused]] const bool kRegistered = [] {
  ScalarKernels<1, float, double>::binary("complex",
                                          [](auto x, auto y) { return std::complex(x, y); });
  Cheap::unary("real", [](auto x) { return x.real(); });
  Cheap::unary("imag", [](auto x) { return x.imag(); });
  Cheap::unary("conj", [](auto x) { return std::conj(x); });
  Cheap::unary("neg", [](auto x) { return -x; });
  Cheap::unary("square", [](auto x) { return times(x, x); });
  Cheap::binary("add", [](auto x, auto y) { return x + y; });
  Cheap::binary("subtract", [](auto x, auto y) { return x - y; });
  Cheap::binary("multiply", [](auto x, auto y) { return times(x, y); });
  Cheap::binary("equal", [](auto x, auto y) { return x == y; });
  Cheap::binary("not_equal", [](auto x, auto y) { return x != y; });
  Cheap::select("where", [](bool condition, auto x, auto y) { return condition ? x : y; });
  Costly::binary("divide", [](auto x, auto y) { return x / y; });
  Costly::binary("pow", [](auto x, auto y) { return power(x, y); });
  Costly::unary("reciprocal", []<class T>(T x) { return T(1) / x; });
  Costly::unary("abs", [](auto x) { return std::abs(x); });
  Costly::unary("sqrt", [](auto x) { return std::sqrt(x); });
  Costly::unary("rsqrt", []<class T>(T x) { return T(1) / std::sqrt(x); });
  Costly::unary("exp", [](auto x) { return std::exp(x); });
  Costly::unary("expm1", [](auto x) { return exp_minus_one(x); });
  Costly::unary("log", [](auto x) { return std::log(x); });
  Costly::unary("log1p", [](auto x) { return log_one_plus(x); });
  Costly::unary("log2",
                []<class R>(std::complex<R> x) { return std::log(x) / std::numbers::ln2_v<R>; });
  Costly::unary("log10", [](auto x) { return std::log10(x); });
  Costly::unary("sin", [](auto x) { return std::sin(x); });
  Costly::unary("cos", [](auto x) { return std::cos(x); });
  Costly::unary("tan", [](auto x) { return std::tan(x); });
  Costly::unary("asin", [](auto x) { return std::asin(x); });
  Costly::unary("acos", [](auto x) { return std::acos(x); });
  Costly::unary("atan", [](auto x) { return std::atan(x); });
  Costly::unary("sinh", [](auto x) { return std::sinh(x); });
  Costly::unary("cosh", [](auto x) { return std::cosh(x); });
  Costly::unary("tanh", [](auto x) { return std::tanh(x); });
  Costly::unary("asinh", [](auto x) { return std::asinh(x); });
  Costly::unary("acosh", [](auto x) { return std::acosh(x); });
  Costly::unary("atanh", [](auto x) { return std::atanh(x); });
  return true;
}();

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
