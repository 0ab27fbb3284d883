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
  total += std::log(x) - 0.5 / x;
  double power = 1;
  double order = 0;
  for (const double number : kBernoulli) {
    power /= x * x;
    order += 2;
    total -= number * power / order;
  }
  return total;
}

// The sum of ((x + k) / unit)^-s over k = 0, 1, ... for x > 0: some terms, then Euler-Maclaurin.
double positive_zeta(double s, double x, double unit) {
  double total = 0;
  while (x < 10 + 2 * s) {
    total += std::pow(x / unit, -s);
    x += 1;
  }
  const double term = std::pow(x / unit, -s);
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

using Costly = HWY_NAMESPACE::ScalarKernels<128, float, double>;

[[maybe_unused]] const bool kRegistered = [] {
  Costly::unary("lgamma", []<class T>(T x) { return static_cast<T>(log_gamma(x)); });
  return true;
}();

// Its order is an attribute, which the loop of an element-wise kernel cannot see.
const RegisterKernels kKernels{
    {.op = "polygamma", .dtypes = kFloats, .run = polygamma_kernel, .widens_halves = true},
};

}  // namespace
}  // namespace oarlock::cpu
