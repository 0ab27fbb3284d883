#pragma once

#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace oarlock {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};
using enum DType;
inline constexpr int kDTypeCount = 12;

namespace detail {
// Inside the function, it would be built on the stack in every call.
inline constexpr uint8_t kItemSizes[kDTypeCount] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
}  // namespace detail

constexpr int64_t item_size(DType dtype) { return detail::kItemSizes[static_cast<int>(dtype)]; }
constexpr bool is_integer(DType dtype) { return dtype >= kUInt8 && dtype <= kInt64; }
constexpr bool is_floating(DType dtype) { return dtype >= kFloat16 && dtype <= kFloat64; }
constexpr bool is_half(DType dtype) { return dtype == kFloat16 || dtype == kBFloat16; }
constexpr bool is_complex(DType dtype) { return dtype >= kComplex64; }
// Floating or complex: the dtypes that carry gradients.
constexpr bool is_inexact(DType dtype) { return dtype >= kFloat16; }

// "float32", "int64", ...
std::string_view dtype_name(DType dtype);
DType dtype_from_name(std::string_view name);

// The floating dtype of tensors made without one. Starts as float32.
DType get_default_dtype();
void set_default_dtype(DType dtype);

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return kUInt8;
  } else if constexpr (std::is_integral_v<T> && std::is_signed_v<T>) {
    return sizeof(T) == 1 ? kInt8 : sizeof(T) == 2 ? kInt16 : sizeof(T) == 4 ? kInt32 : kInt64;
  } else if constexpr (std::is_same_v<T, float>) {
    return kFloat32;
  } else if constexpr (std::is_same_v<T, double>) {
    return kFloat64;
  } else if constexpr (std::is_same_v<T, std::complex<float>>) {
    return kComplex64;
  } else {
    static_assert(std::is_same_v<T, std::complex<double>>, "no dtype holds this C++ type");
    return kComplex128;
  }
}

// A number that is not a tensor. Beside a tensor it takes that tensor's dtype where it can.
class Scalar {
 public:
  // NOLINTBEGIN(google-explicit-constructor): numbers convert freely.
  Scalar(bool value) : dtype_(kBool), integer_(value), number_(value) {}
  template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  Scalar(T value)
      : dtype_(kInt64),
        integer_(static_cast<int64_t>(value)),
        number_(static_cast<double>(value)) {}
  Scalar(double value) : dtype_(kFloat64), number_(value) {}
  Scalar(std::complex<double> value) : dtype_(kComplex128), number_(value) {}
  // NOLINTEND(google-explicit-constructor)

  // kBool, kInt64, kFloat64 or kComplex128.
  DType dtype() const { return dtype_; }
  // Exact for bools and integers; a fraction is cut off, and a value out of range is an error.
  int64_t to_int() const;
  double to_double() const { return number_.real(); }
  std::complex<double> to_complex() const { return number_; }

 private:
  DType dtype_;
  int64_t integer_ = 0;
  std::complex<double> number_;
};

}  // namespace oarlock
