// Arguments that may be written in several forms, as in Paddle. The function that gets one checks
// it.
#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "oarlock/ops/per_axis.h"

namespace oarlock {

// The order of a tensor's axes: "NCHW" or "NHWC" for images, "NCL" or "NLC" for sequences, "NCDHW"
// or "NDHWC" for volumes. Without one, the channels are axis 1. It says nothing about strides.
using DataFormat = std::optional<std::string>;

// NOLINTBEGIN(google-explicit-constructor): written as a plain number, list or string.

// The zeros around the input of a convolution or a pool. For images:
//
//   1                                  on every side
//   {1, 2}                             above and below, then left and right
//   {1, 0, 2, 3}                       top, bottom, left, right
//   {{0, 0}, {0, 0}, {1, 0}, {2, 3}}   a pair for each axis of the data format
//   "VALID"                            none
//   "SAME"                             enough for ceil(size / stride) results
struct Padding : PerAxis {
  using PerAxis::PerAxis;
  Padding() = default;
  Padding(PerAxis widths) : PerAxis(std::move(widths)) {}
  Padding(std::initializer_list<std::array<int64_t, 2>> pairs) : is_paired(true) {
    for (const auto& pair : pairs) values.append(pair.begin(), pair.end());
  }
  template <std::convertible_to<std::string_view> Text>
  Padding(const Text& text) : algorithm(text) {}

  bool is_paired = false;                // `values` covers the batch and the channels too.
  std::optional<std::string> algorithm;  // "SAME" or "VALID", in any case.
};

// One value for all spatial axes, or a list with exactly one for each.
template <class T>
struct OneOrEach {
  OneOrEach() = default;
  template <std::convertible_to<T> Value>
  OneOrEach(Value all) : values{static_cast<T>(all)} {}
  OneOrEach(std::initializer_list<T> each) : values(each), is_list(true) {}
  OneOrEach(const Dims& each) : values(each.begin(), each.end()), is_list(true) {}

  bool is_given() const { return is_list || !values.empty(); }

  SmallVector<T, 3> values;
  bool is_list = false;
};

// NOLINTEND(google-explicit-constructor)

}  // namespace oarlock
