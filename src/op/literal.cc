#include "op/literal.h"

#include <algorithm>

#include "core/check.h"

namespace oarlock {
namespace {

constexpr size_t kMaxQuotedLength = 80;

// Takes the elements of the axes from `axis` on, and advances `next` past them.
Literal nested(const Shape& shape, int axis, const Scalar*& next) {
  if (axis == shape.size()) return {.kind = Literal::Kind::kNumber, .number = *next++};
  Literal list{.kind = Literal::Kind::kList};
  for (int64_t i = 0; i < shape[axis]; ++i) list.items.push_back(nested(shape, axis + 1, next));
  return list;
}

template <class Stored, class Wanted = Stored>
std::vector<Scalar> scalars_of(const Tensor& x) {
  std::vector<Scalar> scalars;
  for (const Stored value : x.to_vector<Stored>()) scalars.emplace_back(static_cast<Wanted>(value));
  return scalars;
}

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

Literal LiteralBudget::read(const Tensor& x) {
  int64_t count = 1;  // An empty tensor can still stand for many empty lists.
  for (const int64_t size : x.shape()) {
    count = std::min(count * std::clamp<int64_t>(size, 1, kMaxItems + 1), kMaxItems + 1);
  }
  spend(count);
  const std::vector<Scalar> values = is_complex(x.dtype())   ? scalars_of<std::complex<double>>(x)
                                     : is_inexact(x.dtype()) ? scalars_of<double>(x)
                                     : x.dtype() == kBool    ? scalars_of<int64_t, bool>(x)
                                                             : scalars_of<int64_t>(x);
  const Scalar* next = values.data();
  return nested(values.size() == 1 ? Shape() : x.shape(), 0, next);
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
