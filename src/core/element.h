// The C++ type of each dtype's elements, and conversions between them.
#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "oarlock/dtype.h"

namespace oarlock {

// The 16-bit floats are storage only: arithmetic is done in float.
struct Float16 {
  uint16_t bits;

  static Float16 from(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = all & 0x7fffffffU;
    uint32_t result = 0;
    if (magnitude >= 0x47800000U) {  // 65536 and above, or NaN.
      result = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {  // Subnormal: adding 0.5 rounds to a multiple of 2^-24.
      result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      result = (magnitude - 0x38000000U + 0xfffU + (magnitude >> 13 & 1U)) >> 13;
    }
    return {static_cast<uint16_t>(result | (all >> 16 & 0x8000U))};
  }
  float to_float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    const uint32_t rebias = magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U;
    const uint32_t result = magnitude < 0x400U
                                ? std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F)
                                : (magnitude << 13) + rebias;
    return std::bit_cast<float>(result | (bits & 0x8000U) << 16);
  }
};

struct BFloat16 {
  uint16_t bits;

  static BFloat16 from(float value) {
    const auto all = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = std::isnan(value) ? all | 0x400000U : all + 0x7fffU + (all >> 16 & 1U);
    return {static_cast<uint16_t>(rounded >> 16)};
  }
  float to_float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16); }
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;
template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<std::complex<T>> = true;

// Rounds to odd, so that rounding the result again to 16 bits equals rounding once.
inline float narrow_for_half(double value) {
  const auto nearest = static_cast<float>(value);
  // Both are false for NaN. With no branch, loops over this are vectorised.
  const uint32_t overshoot = std::fabs(static_cast<double>(nearest)) > std::fabs(value) ? 1 : 0;
  const uint32_t undershoot = std::fabs(static_cast<double>(nearest)) < std::fabs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshoot) | overshoot |
                              undershoot);
}

// A cast that is defined for every value, and alike on every processor. Complex to real drops the
// imaginary part. NaN and floats out of range become the lowest int32 or int64.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(value.to_float());
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<To>) {
    return To(convert<typename To::value_type>(value));
  } else if constexpr (kIsComplex<From>) {
    return convert<To>(value.real());
  } else if constexpr (kIsHalf<To> && std::is_same_v<From, float>) {
    return To::from(value);
  } else if constexpr (kIsHalf<To>) {
    return To::from(narrow_for_half(static_cast<double>(value)));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
    constexpr Wide kLowest = std::numeric_limits<Wide>::min();
    const bool fits = std::fabs(value) < -static_cast<From>(kLowest);
    return static_cast<To>(fits ? static_cast<Wide>(value) : kLowest);
  } else {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
  }
}

// Returns body(T{}) for the element type T of `dtype`.
template <class Body>
decltype(auto) visit_dtype(DType dtype, const Body& body) {
  // clang-format off
  switch (dtype) {
    // NOLINTNEXTLINE(bugprone-branch-clone): the types differ.
    case kBool: return body(bool{});
    case kUInt8: return body(uint8_t{});
    case kInt8: return body(int8_t{});
    case kInt16: return body(int16_t{});
    case kInt32: return body(int32_t{});
    case kInt64: return body(int64_t{});
    case kFloat16: return body(Float16{});
    case kBFloat16: return body(BFloat16{});
    case kFloat32: return body(float{});
    case kFloat64: return body(double{});
    case kComplex64: return body(std::complex<float>{});
    default: return body(std::complex<double>{});
  }
  // clang-format on
}

// The element at `address`, as a Scalar.
Scalar load_scalar(const void* address, DType dtype);
void store_scalar(const Scalar& value, void* address, DType dtype);

}  // namespace oarlock
