#include "ops/nn/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "oarlock/ops/shape/transpose.h"
#include "ops/common.h"
#include "ops/shape/views.h"

namespace oarlock {
namespace {

// ASCII only, so that the locale does not matter.
std::string with_case(std::string_view text, char from_a, char to_a) {
  std::string changed(text);
  for (char& c : changed) {
    if (c >= from_a && c <= from_a + ('z' - 'a')) c = static_cast<char>(c - from_a + to_a);
  }
  return changed;
}

}  // namespace

FormatNames formats_for(int axes) {
  static constexpr std::array<std::array<std::string_view, 2>, 3> kFormats{
      {{"NCL", "NLC"}, {"NCHW", "NHWC"}, {"NCDHW", "NDHWC"}}};
  return kFormats.at(axes - 1);
}

bool is_channels_last(std::string_view op, const DataFormat& format, FormatNames allowed,
                      ErrorKind error) {
  return format && allowed[find_choice(op, "data_format", *format, allowed, error)][1] != 'C';
}

Tensor to_channels_first(const Tensor& x) { return x.ndim() > 2 ? moveaxis(x, -1, 1) : x; }

Tensor to_channels_last(const Tensor& result) {
  if (result.ndim() <= 2) return result;
  const Tensor moved = moveaxis(result, 1, -1);
  // The reshape leaves the alias group of `result`, whose logical layout has the old order of axes.
  return detached_from_base(reshape_exactly(moved, moved.shape()));
}

Padding read_padding(const Literal& padding) {
  if (padding.is_text()) return padding.text;
  if (!padding.is_list()) return read_integer("padding", padding);
  Padding result;
  result.is_paired = std::ranges::any_of(padding.items, &Literal::is_list);
  for (const Literal& item : padding.items) {
    if (!result.is_paired) {
      result.values.push_back(read_integer("padding", item));
      continue;
    }
    check(item.items.size() == 2, {}, "a nested padding must be a pair for each axis, got {}",
          to_string(padding));
    for (const Literal& end : item.items) result.values.push_back(read_integer("padding", end));
  }
  return result;
}

ResolvedPadding resolve_padding(std::string_view op, const Padding& padding, int axes,
                                bool channels_last) {
  using enum ResolvedPadding::Algorithm;
  if (padding.algorithm) {
    const std::string name = lower_case(*padding.algorithm);
    check(name == "same" || name == "valid", op, "padding must be 'SAME' or 'VALID', got '{}'",
          *padding.algorithm);
    return {{0}, name == "same" ? kSame : kValid};
  }
  const Dims& widths = padding.values;
  if (!padding.is_paired) {
    if (widths.size() == 1 || widths.size() == axes || widths.size() == 2 * axes) return {widths};
  } else if (widths.size() == 2 * (axes + 2)) {
    const int64_t* batch = widths.begin();
    const int64_t* channels = channels_last ? widths.end() - 2 : batch + 2;
    const int64_t* spatial = channels_last ? batch + 2 : batch + 4;
    const auto is_zero = [](const int64_t* pair) { return pair[0] == 0 && pair[1] == 0; };
    if (is_zero(batch) && is_zero(channels)) return {Dims(spatial, spatial + int64_t{2} * axes)};
  }
  fail(ErrorKind::kInvalidArgument, op,
       "padding must be an integer, {} or {} of them, or a pair for each axis with zeros for the "
       "batch and the channels, got {}{}",
       axes, 2 * axes, widths, padding.is_paired ? " in pairs" : "");
}

int64_t read_integer(std::string_view name, const Literal& value) {
  check_type(value.is_integer(), {}, "'{}' takes integers, not {}", name, to_string(value));
  return value.number.to_int();
}

double read_real(std::string_view name, const Literal& value) {
  check_type(value.is_number() && !is_complex(value.number.dtype()), {},
             "'{}' takes real numbers, not {}", name, to_string(value));
  return value.number.to_double();
}

size_t find_choice(std::string_view op, std::string_view name, std::string_view text,
                   std::span<const std::string_view> allowed, ErrorKind error) {
  const auto found = std::ranges::find(allowed, text);
  if (found == allowed.end()) {
    fail(error, op, "{} must be in ('{}'), got '{}'", name,
         fmt::to_string(fmt::join(allowed, "', '")), text);
  }
  return found - allowed.begin();
}

DataFormat in_upper_case(const DataFormat& format) {
  return format ? DataFormat(with_case(*format, 'a', 'A')) : std::nullopt;
}

std::string lower_case(std::string_view text) { return with_case(text, 'A', 'a'); }

}  // namespace oarlock
