#include "program/formats/paddle/value.h"

#include <cmath>

#include "core/check.h"

namespace oarlock::program::paddle_format {

Value Value::of(const Json& literal) {
  Value value;
  if (literal.is_null()) return value;
  check(!literal.is_object(), {}, "an attribute is of an unknown kind");
  value.kind = literal.is_array() ? Kind::kList : Kind::kPlain;
  if (!literal.is_array()) {
    value.json = literal;
    return value;
  }
  for (const Json& item : literal) value.items.push_back(of(item));
  return value;
}

Value Value::tensor(Json reference) {
  Value value;
  value.kind = Kind::kTensor;
  value.json = std::move(reference);
  return value;
}

Value Value::numbers(Values items, DType dtype, bool is_vector) {
  check(is_vector || items.size() == 1, {}, "a tensor without axes has {} elements", items.size());
  Value value(std::move(items));
  for (Value& item : value.items) item = rounded(item, dtype);
  value.kind = Kind::kNumbers;
  value.type.dtype = dtype;
  if (is_vector) value.type.shape = {std::ssize(value.items)};
  return value;
}

std::optional<Json> Value::literal() const {
  if (is_tensor() || json.is_object()) return std::nullopt;
  if (!is_list() && !is_numbers()) return json;
  Json list = Json::array();
  for (const Value& item : items) {
    std::optional<Json> part = item.scalar().literal();
    if (!part) return std::nullopt;
    list.push_back(std::move(*part));
  }
  return list;
}

Value rounded(const Value& number, DType dtype) {
  const Json& json = number.json;
  if (!json.is_number() && !json.is_boolean()) return number;
  if (is_integer(dtype) && json.is_number_integer()) return number;
  const double real = json.is_boolean() ? (json == true ? 1 : 0) : json.get<double>();
  if (dtype == kBool) return real != 0;
  if (dtype == kFloat32) return static_cast<double>(static_cast<float>(real));
  if (!is_integer(dtype)) return real;
  check(!std::isnan(real), {}, "NaN is no integer");
  // Paddle writes the largest integer as a float, which lies just past it.
  if (std::abs(real) >= 0x1p63) return real > 0 ? INT64_MAX : INT64_MIN;
  return static_cast<int64_t>(real);
}

}  // namespace oarlock::program::paddle_format
