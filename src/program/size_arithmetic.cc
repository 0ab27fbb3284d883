#include "program/size_arithmetic.h"

#include <cmath>
#include <optional>

#include "core/check.h"
#include "core/shape.h"

namespace oarlock::program {
namespace {

template <class T>
std::optional<bool> compare(std::string_view symbol, T x, T y) {
  if (symbol == "==") return x == y;
  if (symbol == "!=") return x != y;
  if (symbol == "<") return x < y;
  if (symbol == "<=") return x <= y;
  if (symbol == ">") return x > y;
  if (symbol == ">=") return x >= y;
  return std::nullopt;
}

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  while (true) {
    if (exponent % 2 == 1) result = checked_multiply(result, base);
    exponent /= 2;
    if (exponent == 0) return result;
    base = checked_multiply(base, base);
  }
}

// Empty if the operation needs floating point.
std::optional<Scalar> on_integers(std::string_view symbol, int64_t x, int64_t y) {
  if (const std::optional<bool> holds = compare(symbol, x, y)) return *holds;
  if (symbol == "+") return checked_add(x, y);
  if (symbol == "-") return checked_add(x, checked_multiply(y, -1));
  if (symbol == "*") return checked_multiply(x, y);
  if (symbol == "**" && y >= 0) return power(x, y);
  if (symbol != "//" && symbol != "%") return std::nullopt;
  if (y == -1) return symbol == "%" ? 0 : checked_multiply(x, -1);
  const bool rounds_up = x % y != 0 && (x < 0) != (y < 0);
  return symbol == "%" ? x % y + (rounds_up ? y : 0) : x / y - (rounds_up ? 1 : 0);
}

Scalar on_reals(std::string_view symbol, double x, double y) {
  if (const std::optional<bool> holds = compare(symbol, x, y)) return *holds;
  if (symbol == "+") return x + y;
  if (symbol == "-") return x - y;
  if (symbol == "*") return x * y;
  if (symbol == "/") return x / y;
  if (symbol == "**") {
    check(x > 0 || (x == 0 ? y >= 0 : y == std::floor(y)), {}, "{} ** {} is no real number", x, y);
    return std::pow(x, y);
  }
  if (symbol == "floor") return Scalar(std::floor(x)).to_int();
  if (symbol == "round") return Scalar(std::nearbyint(x)).to_int();
  check(symbol == "//" || symbol == "%", {}, "there is no operator '{}'", symbol);
  const double cut = std::fmod(x, y);
  const double rest = cut != 0 && (cut < 0) != (y < 0) ? cut + y : cut;
  return symbol == "%" ? rest : std::round((x - rest) / y);
}

}  // namespace

Scalar calculate(std::string_view symbol, const Scalar& x, const Scalar& y) {
  check_type(!is_complex(x.dtype()) && !is_complex(y.dtype()), {}, "a size cannot be complex");
  const bool divides = symbol == "/" || symbol == "//" || symbol == "%";
  check(!divides || y.to_double() != 0, {}, "{} {} 0 divides by zero", x.to_double(), symbol);
  if (!is_inexact(x.dtype()) && !is_inexact(y.dtype())) {
    if (const std::optional<Scalar> exact = on_integers(symbol, x.to_int(), y.to_int())) {
      return *exact;
    }
  }
  return on_reals(symbol, x.to_double(), y.to_double());
}

}  // namespace oarlock::program
