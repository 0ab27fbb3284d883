// What the translator knows of a variable or an attribute.
#pragma once

#include <concepts>

#include "program/formats/paddle/model.h"

namespace oarlock::program::paddle_format {

// Paddle passes axes, sizes and scalars in small tensors, and computes shapes with ops. Those are
// kept as numbers, and become tensors only where a function needs one. So shape arithmetic runs no
// kernel, and never waits for a device.
struct Value {
  enum class Kind : uint8_t {
    kAbsent,
    kPlain,    // `json` is an argument of a step: a literal, or a size that a step computed.
    kTensor,   // `json` refers to it. It may be an array of tensors too.
    kNumbers,  // A tensor of at most one axis, whose elements are the plain `items`.
    kList,
  };
  static constexpr int64_t kMostNumbers = 32;

  Value() = default;
  // NOLINTBEGIN(google-explicit-constructor): rules write arguments as they are.
  template <class T>
  requires(std::is_arithmetic_v<T> || std::convertible_to<T, std::string_view>)
      Value(const T& plain)
      : kind(Kind::kPlain), json(plain) {}
  Value(DType dtype) : Value(dtype_name(dtype)) {}
  Value(std::vector<Value> items) : kind(Kind::kList), items(std::move(items)) {}
  // NOLINTEND(google-explicit-constructor)

  // Null gives an absent value, and an array a list.
  static Value of(const Json& literal);
  static Value tensor(Json reference);
  // `is_vector` is false for a tensor without axes. Literals are rounded to `dtype`.
  static Value numbers(std::vector<Value> items, DType dtype, bool is_vector);

  bool is_absent() const { return kind == Kind::kAbsent; }
  bool is_tensor() const { return kind == Kind::kTensor; }
  bool is_numbers() const { return kind == Kind::kNumbers; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_sizes() const { return is_numbers() && is_integer(*type.dtype); }
  // Whether it is absent, or known to have no elements.
  bool is_empty() const { return kind != Kind::kPlain && !is_tensor() && items.empty(); }
  int rank() const { return type.shape.size(); }
  bool is_last_axis(const Json& axis) const { return !type.has_free_rank && axis == rank() - 1; }

  // The number or the list of them, if the file fixes it. One number in a tensor counts as a list.
  std::optional<Json> literal() const;
  // The plain value of a tensor that is known to hold one number; otherwise this.
  Value scalar() const { return is_numbers() && items.size() == 1 ? items[0] : *this; }

  Kind kind = Kind::kAbsent;
  Json json;
  std::vector<Value> items;
  Type type;
};

using Values = std::vector<Value>;

// A literal as a tensor of `dtype` would hold it. Anything else stays as it is.
Value rounded(const Value& number, DType dtype);

}  // namespace oarlock::program::paddle_format
