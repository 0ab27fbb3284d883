// Paddle's rules for the arguments of functions on sequences, images and volumes.
//
// An argument takes two steps. An export *reads* the Literal that Python or a saved program gave
// into one of the types of oarlock/ops/arguments.h, which C++ callers write directly. The public
// function then *resolves* that type for its number of spatial axes. Below the public functions,
// channels are always axis 1, and padding is a list of widths.
#pragma once

#include <span>

#include "core/check.h"
#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"
#include "op/literal.h"

namespace oarlock {

// Data formats.

using FormatNames = std::span<const std::string_view>;

// The two formats for 1, 2 or 3 spatial axes.
FormatNames formats_for(int axes);
// The norms take any of these, whatever the rank of their input. Group norm refuses "NC".
inline constexpr std::string_view kNormFormats[] = {"NC",  "NCL",  "NCHW", "NCDHW",
                                                    "NLC", "NHWC", "NDHWC"};
inline constexpr FormatNames kGroupNormFormats = FormatNames(kNormFormats).subspan(1);

// Raises `error` unless the format is absent or among `allowed`.
bool is_channels_last(std::string_view op, const DataFormat& format, FormatNames allowed,
                      ErrorKind error = ErrorKind::kInvalidArgument);

// A view with the last axis moved to position 1.
Tensor to_channels_first(const Tensor& x);
// The reverse, for a new result that nothing else aliases. Programs see the result as row-major
// in its final order of axes.
Tensor to_channels_last(const Tensor& result);

// Runs `function`, which maps [N, C, ...] to a new [N, C, ...], on a tensor of either format.
template <class Function>
Tensor with_channels_first(bool channels_last, const Tensor& x, const Function& function) {
  return channels_last ? to_channels_last(function(to_channels_first(x))) : function(x);
}

// Padding.

Padding read_padding(const Literal& padding);

struct ResolvedPadding {
  enum class Algorithm : uint8_t { kExplicit, kSame, kValid };

  Dims widths;  // One in all, one for each spatial axis, or both ends of each.
  Algorithm algorithm = Algorithm::kExplicit;

  bool is_same() const { return algorithm == Algorithm::kSame; }
};
ResolvedPadding resolve_padding(std::string_view op, const Padding& padding, int axes,
                                bool channels_last);

// Sizes and scales. `name` is the parameter's, for messages.

int64_t read_integer(std::string_view name, const Literal& value);
double read_real(std::string_view name, const Literal& value);

// `read` is one of the two above, or has their parameters.
template <class Read>
auto read_one_or_each(std::string_view name, const Literal& setting, const Read& read) {
  OneOrEach<decltype(read(name, setting))> result;
  result.is_list = setting.is_list();
  if (!result.is_list) result.values.push_back(read(name, setting));
  for (const Literal& item : setting.items) result.values.push_back(read(name, item));
  return result;
}

template <class T>
SmallVector<T, 3> resolve_each(std::string_view op, std::string_view name,
                               const OneOrEach<T>& setting, int axes) {
  check(setting.values.size() == (setting.is_list ? axes : 1), op,
        "{} must be a number or {} of them, got a list of {}", name, axes, setting.values.size());
  return setting.is_list ? setting.values : SmallVector<T, 3>(axes, setting.values[0]);
}

// Names.

// The position of `text` among `allowed`. Raises `error` if it is not there.
size_t find_choice(std::string_view op, std::string_view name, std::string_view text,
                   std::span<const std::string_view> allowed,
                   ErrorKind error = ErrorKind::kInvalidArgument);

// For the names that Paddle takes in any case.
DataFormat in_upper_case(const DataFormat& format);
std::string lower_case(std::string_view text);

}  // namespace oarlock
