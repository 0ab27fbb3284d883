// Special functions, computed in double. They are not hot, so this file is compiled for one
// instruction set.
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "backends/cpu/elementwise/scalar_loop-inl.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// The Bernoulli numbers B2, B4, ...
constexpr std::array kBernoulli = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6};
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double digamma(double x) {
  if (x == 0) return std::copysign(kInfinity, -x);
  double total = 0;
  if (x < 0) {  // Reflect.
    const double fraction = x - std::round(x);
    if (fraction == 0) return std::numeric_limits<double>::quiet_NaN();
    total = -std::numbers::pi / std::tan(std::numbers::pi * fraction);
    x = 1 - x;
  }
  while (x < 10) {  // Move up to where the asymptotic series is exact enough.
    total -= 1 / x;
    x += 1;
  }
  const double inverse = 1 / x;
  double series = 0;
  for (size_t k = kBernoulli.size(); k > 0; --k) {
    series = (series + kBernoulli[k - 1] / static_cast<double>(2 * k)) * (inverse * inverse);
  }
  return total + (std::log(x) - inverse / 2 - series);
}

// The derivative of digamma, for x > 0. It is the common case of what follows, and needs no pow.
double trigamma(double x) {
  double total = 0;
  while (x < 14) {
    total += 1 / (x * x);
    x += 1;
  }
  const double inverse = 1 / x;
  double series = 0;
  for (size_t k = kBernoulli.size(); k > 0; --k) {
    series = (series + kBernoulli[k - 1]) * (inverse * inverse);
  }
  return total + inverse * (1 + inverse / 2 + series);
}

// The sum of ((x + k) / unit)^-s over k = 0, 1, ... for x > 0: some terms, then Euler-Maclaurin.
double positive_zeta(double s, double x, double unit) {
  if (s == 2) return trigamma(x) * (unit * unit);
  const auto term_at = [=](double x) { return std::pow(x / unit, -s); };
  double total = 0;
  while (x < 10 + 2 * s) {
    total += term_at(x);
    x += 1;
  }
  const double term = term_at(x);
  total += std::pow(x / unit, 1 - s) * unit / (s - 1) + term / 2;
  double factor = term / x * s / 2;
  double order = 2;
  for (const double number : kBernoulli) {
    total += number * factor;
    factor *= (s + order - 1) * (s + order) / ((order + 1) * (order + 2) * x * x);
    order += 2;
  }
  return total;
}

double zeta(int64_t whole_s, double x, double unit) {
  const auto s = static_cast<double>(whole_s);
  if (x > 0 || std::isnan(x)) return positive_zeta(s, x, unit);
  if (x == std::floor(x)) return kInfinity;
  // The terms below zero, mirrored, are a difference of two sums above it.
  const double mirrored = positive_zeta(s, std::ceil(x) - x, unit) - positive_zeta(s, 1 - x, unit);
  return positive_zeta(s, x - std::floor(x), unit) + (whole_s % 2 == 0 ? mirrored : -mirrored);
}

template <class Function>
void map_in_double(const OpCall& call, const Function& function) {
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    const T* x = call.input<T>(0);
    T* result = call.output<T>();
    parallel_for(call.out().numel(), 128, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) result[i] = static_cast<T>(function(x[i]));
    });
  });
}

double log_gamma(double x) {
  int sign = 0;  // std::lgamma would write it to a global, from every thread.
  return lgamma_r(x, &sign);
}

void polygamma_kernel(const OpCall& call) {
  const int64_t n = call.attrs[0];
  if (n == 0) return map_in_double(call, digamma);
  double factor = -1;
  for (int64_t k = 1; k <= n; ++k) factor *= static_cast<double>(-k);
  // The factorial goes inside the powers, which alone would underflow long before the result.
  const auto s = static_cast<double>(n + 1);
  const double unit = std::pow(std::abs(factor), 1 / s);
  factor /= std::pow(unit, s);
  map_in_double(call, [&](double x) { return factor * zeta(n + 1, x, unit); });
}

// The modified Bessel function of order 0 or 1, to the precision of T. With `kScaled`, times
// exp(-|x|).
template <int kOrder, bool kScaled, class T>
T bessel(T argument) {
  constexpr double kTolerance = std::numeric_limits<T>::epsilon() / 8;
  constexpr double kAsymptoticFrom = 20;  // From here on, that series gets below the tolerance.
  const double x = std::fabs(argument);
  double total = 1;
  double term = 1;
  if (x < kAsymptoticFrom) {
    const double step = x * x / 4;
    for (int k = 1; term > kTolerance * total; ++k) {
      term *= step / (k * (k + kOrder));
      total += term;
    }
    if (kOrder == 1) total *= x / 2;
    if (kScaled) total *= std::exp(-x);
  } else {
    for (int k = 1; std::fabs(term) > kTolerance; ++k) {
      term *= ((2 * k - 1) * (2 * k - 1) - 4 * kOrder) / (8 * k * x);
      total += term;
    }
    total /= std::sqrt(2 * std::numbers::pi) * std::sqrt(x);
    // In two factors, since exp(x) overflows before the result does.
    if (!kScaled) total = std::isinf(x) ? x : total * std::exp(x / 2) * std::exp(x / 2);
  }
  return static_cast<T>(kOrder == 1 ? std::copysign(total, argument) : total);
}

// The first terms of Temme's uniform expansion. `side` is 1 for the upper function, or -1.
double incomplete_gamma_of_large_order(double a, double x, double side) {
  const double mu = (x - a) / a;
  const double eta = std::copysign(std::sqrt(2 * (mu - std::log1p(mu))), mu);
  const double first = std::fabs(mu) < 1e-4 ? eta / 12 - 1.0 / 3 : 1 / mu - 1 / eta;
  const double density = std::exp(-a * eta * eta / 2) / std::sqrt(2 * std::numbers::pi * a);
  return std::erfc(side * eta * std::sqrt(a / 2)) / 2 + side * density * (first - 1 / (540 * a));
}

template <bool kUpper, class T>
T incomplete_gamma(T order, T argument) {
  constexpr double kTolerance = std::numeric_limits<T>::epsilon() / 4;
  constexpr double kLargeOrder = 1e5;  // The loops below take about 10 sqrt(a) steps.
  const double a = order;
  const double x = argument;
  if (!(a >= 0 && x >= 0) || (std::isinf(a) && std::isinf(x))) {
    return std::numeric_limits<T>::quiet_NaN();
  }
  if (x == 0 || std::isinf(a)) return kUpper ? 1 : 0;
  if (a == 0 || std::isinf(x)) return kUpper ? 0 : 1;
  if (a > kLargeOrder)
    return static_cast<T>(incomplete_gamma_of_large_order(a, x, kUpper ? 1 : -1));
  const double factor = std::exp(a * std::log(x) - x - log_gamma(a + 1));
  double total = 1;
  double term = 1;
  if (x < a + 1) {  // The lower function's series.
    for (int k = 1; term > kTolerance * total; ++k) {
      term *= x / (a + k);
      total += term;
    }
    return static_cast<T>(kUpper ? 1 - factor * total : factor * total);
  }
  // The upper one's continued fraction, by Steed's method.
  double ratio = 1 / (x + 1 - a);
  total = term = ratio;
  for (int k = 1; std::fabs(term) > kTolerance * total; ++k) {
    const double shift = k * (a - k) * ratio;
    ratio = 1 / (x + 1 - a + 2 * k + shift);
    term *= -shift * ratio;
    total += term;
  }
  return static_cast<T>(kUpper ? a * factor * total : 1 - a * factor * total);
}

using Costly = HWY_NAMESPACE::ScalarKernels<128, float, double>;

[[maybe_unused]] const bool kRegistered = [] {
  Costly::unary("lgamma", []<class T>(T x) { return static_cast<T>(log_gamma(x)); });
  Costly::unary("i0", [](auto x) { return bessel<0, false>(x); });
  Costly::unary("i1", [](auto x) { return bessel<1, false>(x); });
  Costly::unary("i0e", [](auto x) { return bessel<0, true>(x); });
  Costly::unary("i1e", [](auto x) { return bessel<1, true>(x); });
  Costly::binary("gammainc", [](auto a, auto x) { return incomplete_gamma<false>(a, x); });
  Costly::binary("gammaincc", [](auto a, auto x) { return incomplete_gamma<true>(a, x); });
  return true;
}();

// Its order is an attribute, which the loop of an element-wise kernel cannot see.
const RegisterKernels kKernels{
    {.op = "polygamma", .dtypes = kFloats, .run = polygamma_kernel, .widens_halves = true},
};

}  // namespace
}  // namespace oarlock::cpu
