#include "backends/portable/formulas.h"

#include <algorithm>

#include "op/attrs/binary_loss.h"

namespace oarlock::portable {
namespace {

constexpr Formula of_any(const char* op, const char* expression, bool gives_bool = false) {
  return {op, expression, expression, expression, gives_bool};
}

// These follow the CPU's kernels, also at zeros, infinities and NaN. In the order of their names.
constexpr std::array kFormulas = std::to_array<Formula>({
    {"abs", "fabs(a)", "a < 0 ? (T)-(U)a : a"},
    {"acos", "acos(a)"},
    {"acosh", "acosh(a)"},
    {"add", "a + b", "(T)((U)a + (U)b)", "a | b"},
    {"angle", "a < 0 ? (T)3.141592653589793 : a != a ? a : 0"},
    {"asin", "asin(a)"},
    {"asinh", "asinh(a)"},
    {"atan", "atan(a)"},
    {"atan2", "atan2(a, b)"},
    {"atanh", "atanh(a)"},
    {"binary_cross_entropy", "(b - 1) * HIGHER(log1p(-a), -100) - b * HIGHER(log(a), -100)"},
    {"bitwise_and", nullptr, "a & b", "a & b"},
    {"bitwise_left_shift", nullptr, "(U)b < 8 * sizeof(T) ? (T)((U)a << b) : 0"},
    {"bitwise_not", nullptr, "~a", "!a"},
    {"bitwise_or", nullptr, "a | b", "a | b"},
    {"bitwise_right_shift", nullptr, "a >> ((U)b < 8 * sizeof(T) ? b : (T)(8 * sizeof(T) - 1))"},
    {"bitwise_xor", nullptr, "a ^ b", "a ^ b"},
    {"ceil", "ceil(a)"},
    {"checked_probabilities", "probability_checked(a)"},
    {"clip", "LOWER(HIGHER(a, b), c)"},
    {"clip_grad", "b == c || b != b ? a : 0"},
    {"clipped_line", "LOWER(HIGHER(a * b + c, 0), 1)"},
    of_any("copy", "a"),
    {"copysign", "copysign(a, b)"},
    {"cos", "cos(a)"},
    {"cosh", "cosh(a)"},
    {"cube", "a * a * a"},
    {"divide", "a / b"},
    {"dropout_grad", "(b != 0 ? a : 0) * c"},
    {"elu", "a > 0 ? a : b * expm1(a)"},
    {"elu_grad", "b > 0 ? a : a * c * exp(b)"},
    of_any("equal", "a == b", true),
    {"erf", "erf(a)"},
    {"erfinv", "F(inverse_erf)(a)"},
    {"exp", "exp(a)"},
    {"expm1", "expm1(a)"},
    {"exponent", "(T)F(binary_exponent)(a)"},
    of_any("fill", "a"),
    {"floor", "floor(a)"},
    {"floor_divide", "F(floor_quotient)(a, b)", "(T)quotient_checked(a, b)"},
    {"frac", "a - trunc(a)"},
    {"gammainc", "(T)incomplete_gamma(a, b, 0)"},
    {"gammaincc", "(T)incomplete_gamma(a, b, 1)"},
    {"gcd", nullptr, "(T)whole_gcd(a, b)"},
    {"gelu", "F(gated)(a, F(cumulative)(a))"},
    {"gelu_grad", "a * (F(cumulative)(b) + F(gated)(b, exp(b * b / -2) * (T)0.3989422804014327))"},
    {"gelu_tanh", "F(gated)(a, F(sigmoid)(F(gelu_cubic)(a, 1)))"},
    {"gelu_tanh_grad", "a * F(gate_slope)(F(gelu_cubic)(b, 1), F(gelu_cubic)(b, 3))"},
    {"half_power", "a == -INF ? -a : sqrt(a) + 0"},
    {"hardswish", "F(gated)(a, LOWER(HIGHER(a + 3, 0), 6) / 6)"},
    {"hardswish_grad", "b <= -3 ? 0 : b >= 3 ? a : a * (b / 3 + (T)0.5)"},
    {"hardtanh", "a < b ? b : a > c ? c : a"},
    {"hypot", "hypot(a, b)"},
    {"i0", "(T)bessel(a, 0, 0)"},
    {"i0e", "(T)bessel(a, 0, 1)"},
    {"i1", "(T)bessel(a, 1, 0)"},
    {"i1e", "(T)bessel(a, 1, 1)"},
    {.op = "is_saturated", .of_reals = "a <= b || a >= c", .gives_bool = true},
    {"lcm", nullptr, "a == 0 ? 0 : (T)(whole_magnitude(a) / whole_gcd(a, b) * whole_magnitude(b))"},
    {"leaky_relu", "a < 0 ? a * b : a"},
    {"leaky_relu_grad", "b < 0 ? a * c : a"},
    of_any("less_equal", "a <= b", true),
    of_any("less_than", "a < b", true),
    {"lgamma", "(T)lgamma((double)a)"},
    {"log", "log(a)"},
    {"log10", "log10(a)"},
    {"log1p", "log1p(a)"},
    {"log2", "log2(a)"},
    {"logistic_loss", "b == -100 ? 0 : F(gated)(a, (a > 0) - b) + log1p(exp(-fabs(a)))"},
    {"logit", "log(a / (1 - a))"},
    {"mantissa", "ldexp(a, -F(binary_exponent)(a))"},
    {"mantissa_slope", "ldexp((T)1, -F(binary_exponent)(a))"},
    of_any("maximum", "HIGHER(a, b)"),
    of_any("minimum", "LOWER(a, b)"),
    {"mish", "F(gated)(a, F(mish_gate)(a))"},
    {"mish_grad", "a * F(mish_slope)(b)"},
    {"multiply", "a * b", "(T)((U)a * (U)b)", "a & b"},
    {"nan_to_num", "a != a ? b : a == INF ? c : a == -INF ? -c : a"},
    {"neg", "-a", "(T)-(U)a"},
    {"nextafter", "nextafter(a, b)"},
    of_any("not_equal", "a != b", true),
    {"pow", "pow(a, b)", "(T)power_checked(a, b)"},
    {"prelu", "a > 0 ? a : a * b"},
    {"reciprocal", "1 / a"},
    {"relu", "a <= 0 ? 0 : a", "a <= 0 ? 0 : a"},
    {"relu_grad", "b <= 0 ? 0 : a"},
    {"remainder", "F(floor_rest)(a, b)", "(T)rest_checked(a, b)"},
    {"round", "rint(a)"},
    {"rsqrt", "1 / sqrt(a)"},
    {"sigmoid", "F(sigmoid)(a)"},
    {"sigmoid_grad", "a * (b * (1 - b))"},
    {"sign", "a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a", "(a > 0) - (a < 0)"},
    {.op = "signbit", .of_reals = "signbit(a) != 0", .gives_bool = true},
    {"silu", "F(gated)(a, F(sigmoid)(a))"},
    {"silu_grad", "a * F(gate_slope)(b, b)"},
    {"sin", "sin(a)"},
    {"sinc", "a == 0 ? 1 : sin(a * (T)3.141592653589793) / (a * (T)3.141592653589793)"},
    {"sinh", "sinh(a)"},
    {"softplus", "a * b > c ? a : (a * b <= 0 ? 0 : a) + log1p(exp(-fabs(a * b))) / b"},
    {"softplus_slope", "a * b > c ? 1 : F(sigmoid)(a * b)"},
    {"softsign", "a / (fabs(a) + 1)"},
    {"sqrt", "sqrt(a)"},
    {"square", "a * a", "(T)((U)a * (U)a)"},
    {"subtract", "a - b", "(T)((U)a - (U)b)"},
    {"swiglu", "F(gated)(a, F(sigmoid)(a)) * b"},
    {"swiglu_grad", "a * c * F(gate_slope)(b, b)"},
    {"tan", "tan(a)"},
    {"tanh", "tanh(a)"},
    {"tanh_curvature", "a * b * (c * -2)"},
    {"tanh_grad", "a * ((1 - b) * (1 + b))"},
    {"trunc", "trunc(a)"},
    of_any("where", "a != 0 ? b : c"),
});

constexpr std::string_view name_of(const Formula& formula) { return formula.op; }
static_assert(kLowestLogProbability == -100 && kIgnoredBinaryLabel == -100);
static_assert(std::ranges::is_sorted(kFormulas, {}, name_of));

}  // namespace

const char* const kFormulaHelpers = R"(
#define HIGHER(x, y) ((x) > (y) || (x) != (x) ? (x) : (y))
#define LOWER(x, y) ((x) < (y) || (x) != (x) ? (x) : (y))
#define REAL_HELPERS(T) \
  FUNCTION T sigmoid_##T(T x) { const T e = exp(-fabs(x)); return (x < 0 ? e : 1) / (1 + e); } \
  FUNCTION T gated_##T(T x, T weight) { return weight == 0 ? copysign(weight, x) : x * weight; } \
  FUNCTION T cumulative_##T(T x) { return erfc(x * (T)-0.70710678118654752) / 2; } \
  /* Winitzki's approximation, and three steps of Halley's method. */ \
  FUNCTION T inverse_erf_##T(T x) { \
    const T m = fabs(x), w = -log1p(-m * m), t = (T)4.3307 - w / 2, u = w / (T)0.147; \
    T y = sqrt(u / (sqrt(t * t + u) + t)); \
    for (int step = 0; step < 3; ++step) { \
      const T excess = m < (T)0.5 ? erf(y) - m : (1 - m) - erfc(y); \
      y -= excess / (y * excess + exp(-y * y) * (T)1.1283791670955126); \
    } \
    return copysign(m == 1 ? (T)INF : y, x); \
  } \
  FUNCTION T gelu_cubic_##T(T x, T factor) { \
    return x * (x * x * (factor * (T)0.071354816272600249) + (T)1.5957691216057307); \
  } \
  FUNCTION T gate_slope_##T(T u, T x_times_slope) { \
    const T s = sigmoid_##T(u); \
    return s + gated_##T(x_times_slope, s * (1 - s)); \
  } \
  FUNCTION T mish_gate_##T(T x) { const T e = exp(LOWER(x, 21)); return e * (e + 2) / (e * (e + 2) + 2); } \
  FUNCTION T mish_slope_##T(T x) { \
    const T e = exp(LOWER(x, 21)), inverse = 1 / (e * (e + 2) + 2); \
    return mish_gate_##T(x) + gated_##T(LOWER(x, 21), 4 * (e * inverse) * ((e + 1) * inverse)); \
  } \
  FUNCTION int binary_exponent_##T(T x) { return x != 0 && fabs(x) < INF ? ilogb(x) + 1 : 0; } \
  FUNCTION T floor_rest_##T(T x, T y) { \
    const T rest = fmod(x, y); \
    return copysign(rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest, y); \
  } \
  FUNCTION T floor_quotient_##T(T x, T y) { \
    const T rest = fmod(x, y); \
    const T nearly = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0)); \
    return y == 0 ? x / y : copysign(floor(nearly) + (nearly - floor(nearly) > (T)0.5), x / y); \
  }
REAL_HELPERS(float)
REAL_HELPERS(double)

FUNCTION double bessel(double argument, int order, int is_scaled) {
  const double x = fabs(argument);
  double total = 1, term = 1;
  if (x < 20) {
    for (int k = 1; term > 3e-17 * total; ++k) total += term *= x * x / 4 / (k * (k + order));
    total *= (order ? x / 2 : 1) * (is_scaled ? exp(-x) : 1);
  } else {
    for (int k = 1; fabs(term) > 3e-17; ++k) {
      total += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    }
    total /= 2.5066282746310002 * sqrt(x);
    if (!is_scaled) total = x == INF ? x : total * exp(x / 2) * exp(x / 2);
  }
  return order ? copysign(total, argument) : total;
}
FUNCTION double incomplete_gamma(double a, double x, int is_upper) {
  if (!(a >= 0 && x >= 0) || (a == INF && x == INF)) return INF - INF;
  if (x == 0 || a == INF) return is_upper;
  if (a == 0 || x == INF) return !is_upper;
  if (a > 1e5) {
    const double side = is_upper ? 1 : -1, mu = (x - a) / a;
    const double eta = copysign(sqrt(2 * (mu - log1p(mu))), mu);
    const double first = fabs(mu) < 1e-4 ? eta / 12 - 1.0 / 3 : 1 / mu - 1 / eta;
    const double density = exp(-a * eta * eta / 2) / (2.5066282746310002 * sqrt(a));
    return erfc(side * eta * sqrt(a / 2)) / 2 + side * density * (first - 1 / (540 * a));
  }
  const double factor = exp(a * log(x) - x - lgamma(a + 1));
  double total = 1, term = 1;
  if (x < a + 1) {
    for (int k = 1; term > 6e-17 * total; ++k) total += term *= x / (a + k);
    return is_upper ? 1 - factor * total : factor * total;
  }
  double ratio = total = term = 1 / (x + 1 - a);
  for (int k = 1; fabs(term) > 6e-17 * total; ++k) {
    const double shift = k * (a - k) * ratio;
    ratio = 1 / (x + 1 - a + 2 * k + shift);
    total += term *= -shift * ratio;
  }
  return is_upper ? a * factor * total : 1 - a * factor * total;
}

FUNCTION U64 whole_magnitude(I64 x) { return x < 0 ? -(U64)x : (U64)x; }
FUNCTION U64 whole_gcd(I64 x, I64 y) {
  U64 larger = whole_magnitude(x), smaller = whole_magnitude(y);
  while (smaller != 0) {
    const U64 rest = larger % smaller;
    larger = smaller, smaller = rest;
  }
  return larger;
}
FUNCTION I64 whole_rest(I64 x, I64 y) {
  const I64 rest = y == -1 ? 0 : x % y;
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}
FUNCTION I64 whole_quotient(I64 x, I64 y) {
  return y == -1 ? (I64)-(U64)x : x / y - (x % y != 0 && (x < 0) != (y < 0));
}
FUNCTION I64 whole_power(I64 base, I64 exponent) {
  U64 result = 1;
  for (U64 factor = base; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 != 0) result *= factor;
  }
  return (I64)result;
}
#define probability_checked(x) (x >= 0 && x <= 1 ? x : (BAD_PROBABILITY(x), x))
#define rest_checked(x, y) (y == 0 ? (DIVISION_BY_ZERO, 0) : whole_rest(x, y))
#define quotient_checked(x, y) (y == 0 ? (DIVISION_BY_ZERO, 0) : whole_quotient(x, y))
#define power_checked(x, y) (y < 0 ? (NEGATIVE_POWER(y), 0) : whole_power(x, y))
)";

std::span<const Formula> formulas() { return kFormulas; }

const Formula* formula_of(std::string_view op) {
  const auto found = std::ranges::lower_bound(kFormulas, op, {}, name_of);
  return found != kFormulas.end() && found->op == op ? &*found : nullptr;
}

}  // namespace oarlock::portable
