// Extending a tensor past its ends, with a number or with its own elements.
#include "ops/shape/pad.h"

#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/common.h"
#include "ops/nn/arguments.h"
#include "ops/nn/resample.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "pad";

// In the order of PadMode.
constexpr std::string_view kModeNames[] = {"constant", "reflect", "replicate", "circular"};

std::string_view name_of(PadMode mode) { return kModeNames[static_cast<int>(mode)]; }

Filter filter_of(PadMode mode) {
  if (mode == PadMode::kReflect) return Filter::kReflect;
  return mode == PadMode::kCircular ? Filter::kCircular : Filter::kReplicate;
}

// Both ends of each of `rank` axes, given pairs that run backwards from the axis `last`.
Dims widths_from_axis(int last, const Dims& pairs, int rank) {
  Dims widths(2 * static_cast<size_t>(rank), 0);
  for (int64_t i = 0; 2 * i < pairs.size(); ++i) {
    std::copy_n(&pairs[2 * i], 2, &widths[2 * (last - i)]);
  }
  return widths;
}

Dims read_widths(std::string_view name, const Literal& widths) {
  check_type(widths.is_list(), {}, "'{}' needs a list of integers, not {}", name,
             to_string(widths));
  Dims values;
  for (const Literal& width : widths.items) values.push_back(read_integer(name, width));
  return values;
}

Tensor pad_row(const Tensor& x, const Literal& widths, std::string_view mode, const Scalar& value,
               std::optional<std::string_view> data_format, bool pad_from_left_axis) {
  return pad(x, read_widths("pad", widths),
             {parse_pad_mode(mode), value, DataFormat(data_format), pad_from_left_axis});
}

const Exports kExports{
    "nn.functional.common",
    {
        {"pad", &pad_row,
         "x|input, pad, mode='constant', value=0.0, data_format=None, pad_from_left_axis=True, "
         "name=None",
         kFunction,
         "Extends axes by the widths in `pad`, two for each. A negative width cuts elements "
         "off.\n\n"
         "With a pair for every axis, they run from the first, or from the last without\n"
         "`pad_from_left_axis`. With a pair for each spatial axis of `data_format`, they run from "
         "the\n"
         "last of those: [left, right, top, bottom]. Any other number runs from the last axis.\n\n"
         "The border holds `value`, or for spatial axes only, elements of x: mirrored "
         "('reflect'),\n"
         "the outermost ('replicate'), or those of the other end ('circular')."},
        {"zeropad2d",
         +[](const Tensor& x, const Literal& padding, std::optional<std::string_view> data_format) {
           return zeropad2d(x, read_widths("padding", padding), DataFormat(data_format));
         },
         "x, padding, data_format='NCHW', name=None", kFunction,
         "Surrounds images with zeros, [left, right, top, bottom] wide."},
    }};

}  // namespace

PadMode parse_pad_mode(std::string_view name) {
  return static_cast<PadMode>(find_choice(kOp, "mode", name, kModeNames, ErrorKind::kAssertion));
}

Tensor pad_axes(const Tensor& x, const Dims& widths, PadMode mode, const Scalar& value) {
  const bool is_constant = mode == PadMode::kConstant;
  check(widths.size() == 2 * x.ndim(), kOp, "the padding {} does not fit x {}", widths, x.shape());
  Tensor y = x;
  ResampleAttrs attrs;
  bool is_extended = false;
  Dims added_before;
  Dims added_after;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const int64_t size = x.shape(axis);
    const int64_t before = widths[2 * int64_t{axis}];
    const int64_t after = widths[2 * int64_t{axis} + 1];
    const int64_t kept =
        checked_add(size + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
    check(kept >= 0 && std::max(before, after) <= INT32_MAX, kOp,
          "axis {} of {} cannot be padded by {} and {}", axis, x.shape(), before, after);
    added_before.push_back(std::max<int64_t>(before, 0));
    added_after.push_back(std::max<int64_t>(after, 0));
    if (is_constant) {
      if (kept < size) y = narrow(y, axis, added_before[axis] - before, kept);
    } else if (before != 0 || after != 0) {
      check(axis >= 2, kOp, "{} padding is for spatial axes, not for axis {}", name_of(mode), axis);
      check(size > (mode == PadMode::kReflect ? std::max({before, after, int64_t{0}}) : 0), kOp,
            "an axis of length {} is too short for {} padding {} and {}", size, name_of(mode),
            before, after);
      is_extended = true;
    }
    if (!is_constant && axis >= 2) {
      check(x.ndim() <= kWindowAxes + 2, kOp, "{} padding takes at most 5 axes", name_of(mode));
      const bool is_padded = before != 0 || after != 0;
      attrs.axes[axis - x.ndim() + kWindowAxes] = {size, size + before + after,
                                                   is_padded ? filter_of(mode) : Filter::kNearest,
                                                   1, static_cast<double>(before)};
    }
  }
  if (is_constant) return pad(y, added_before, added_after, value);
  return is_extended ? resample(x, attrs) : clone(x);
}

Tensor pad(const Tensor& x, const Dims& widths, const PadOptions& options) {
  const int rank = x.ndim();
  const int pairs = widths.size() / 2;
  check(widths.size() % 2 == 0, kOp, "every axis needs two widths, got {}", widths);
  const bool has_format = rank > 2 && rank <= kWindowAxes + 2;
  const bool is_spatial = has_format && pairs == rank - 2;
  const bool is_constant = options.mode == PadMode::kConstant;
  if (!is_constant && !is_spatial) {
    fail(has_format ? ErrorKind::kInvalidArgument : ErrorKind::kAssertion, kOp,
         "{} padding takes 3 to 5 axes, and two widths for each spatial one; got the shape {} and "
         "{} widths",
         name_of(options.mode), x.shape(), widths.size());
  }
  check(pairs <= rank, kOp, "{} widths are too many for the shape {}", widths.size(), x.shape());
  const auto pad_by = [&](const Tensor& x, const Dims& all) {
    return pad_axes(x, all, options.mode, options.value);
  };
  if (pairs == rank && options.pad_from_left_axis) return pad_by(x, widths);
  const bool channels_last =
      is_spatial && is_channels_last(kOp, in_upper_case(options.data_format), formats_for(pairs),
                                     ErrorKind::kAssertion);
  if (is_constant) return pad_by(x, widths_from_axis(rank - (channels_last ? 2 : 1), widths, rank));
  return with_channels_first(channels_last, x, [&](const Tensor& x) {
    return pad_by(x, widths_from_axis(rank - 1, widths, rank));
  });
}

Tensor zeropad2d(const Tensor& x, const Dims& widths, const DataFormat& data_format) {
  return pad(x, widths, {.value = 0.0, .data_format = data_format});
}

}  // namespace oarlock
