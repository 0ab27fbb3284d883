#include "op/literal.h"

#include "core/check.h"

namespace oarlock {
namespace {

constexpr size_t kMaxQuotedLength = 80;

std::string spell(const Scalar& number) {
  if (number.dtype() == kBool) return number.to_int() != 0 ? "True" : "False";
  if (number.dtype() == kInt64) return std::to_string(number.to_int());
  if (is_complex(number.dtype())) {
    return fmt::format("({}{:+}j)", number.to_complex().real(), number.to_complex().imag());
  }
  const std::string text = fmt::format("{}", number.to_double());
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

void LiteralBudget::spend(int64_t items) {
  check(items <= left_, {}, "{} must be shorter: over {} numbers, sizes or widths are too many",
        parameter_, kMaxItems);
  left_ -= items;
}

void LiteralBudget::check_depth(int depth) const {
  check(depth < kMaxDepth, {}, "{} must be nested at most {} deep", parameter_, kMaxDepth);
}

std::string to_string(const Literal& literal) {
  if (literal.is_none()) return "None";
  if (literal.is_number()) return spell(literal.number);
  if (literal.is_text()) return fmt::format("'{:.{}}'", literal.text, kMaxQuotedLength);
  std::string items;
  for (const Literal& item : literal.items) {
    if (items.size() > kMaxQuotedLength) return fmt::format("[{}, ...]", items);
    items += (items.empty() ? "" : ", ") + to_string(item);
  }
  return fmt::format("[{}]", items);
}

}  // namespace oarlock
