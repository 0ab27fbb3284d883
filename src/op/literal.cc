#include "op/literal.h"

#include <algorithm>

#include "core/check.h"

namespace oarlock {
namespace {

constexpr size_t kMaxQuotedLength = 80;

// Takes the elements of the axes from `axis` on, and advances `next` past them.
template <class T>
Literal nested(const Shape& shape, int axis, const T*& next) {
  if (axis == shape.size()) return {.kind = Literal::Kind::kNumber, .number = *next++};
  Literal list{.kind = Literal::Kind::kList};
  for (int64_t i = 0; i < shape[axis]; ++i) list.items.push_back(nested(shape, axis + 1, next));
  return list;
}

template <class T>
Literal read_as(const Tensor& x) {
  const std::vector<T> values = x.to_vector<T>();
  const T* next = values.data();
  return nested(values.size() == 1 ? Shape() : x.shape(), 0, next);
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
  if (is_complex(x.dtype())) return read_as<std::complex<double>>(x);
  return is_inexact(x.dtype()) ? read_as<double>(x) : read_as<int64_t>(x);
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
