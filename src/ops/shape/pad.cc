// Extending a tensor past its ends, with a number or with its own elements.
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/nn/spatial.h"

namespace oarlock {
namespace {

// Where each element of the padded axis comes from.
std::vector<int64_t> sources(std::string_view mode, int64_t size, int64_t before, int64_t length) {
  const bool reflects = mode == "reflect";
  const bool wraps = mode == "circular";
  std::vector<int64_t> positions(length);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t at = i - before;
    const int64_t nearest = std::clamp<int64_t>(at, 0, size - 1);
    positions[i] = wraps ? (at % size + size) % size : reflects ? 2 * nearest - at : nearest;
  }
  return positions;
}

// `widths` holds both ends of every axis. A negative one cuts elements off.
Tensor pad_axes(const Tensor& x, const Dims& widths, std::string_view mode, const Scalar& value) {
  const bool is_constant = mode == "constant";
  check(is_constant || mode == "reflect" || mode == "replicate" || mode == "circular", {},
        "there is no mode '{}'", mode);
  check(widths.size() == 2 * x.ndim(), {}, "the padding {} does not fit x {}", widths, x.shape());
  Tensor y = x;
  Dims added_before;
  Dims added_after;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const int64_t size = x.shape(axis);
    const int64_t before = widths[2 * int64_t{axis}];
    const int64_t after = widths[2 * int64_t{axis} + 1];
    const int64_t kept =
        checked_add(size + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
    check(kept >= 0 && std::max(before, after) <= INT32_MAX, {},
          "axis {} of {} cannot be padded by {} and {}", axis, x.shape(), before, after);
    added_before.push_back(std::max<int64_t>(before, 0));
    added_after.push_back(std::max<int64_t>(after, 0));
    if (is_constant) {
      if (kept < size) y = narrow(y, axis, added_before[axis] - before, kept);
    } else if (before != 0 || after != 0) {
      check(axis >= 2, {}, "{} padding is for spatial axes, not for axis {}", mode, axis);
      check(size > (mode == "reflect" ? std::max({before, after, int64_t{0}}) : 0), {},
            "an axis of length {} is too short for {} padding {} and {}", size, mode, before,
            after);
      y = take_pixels(y, sources(mode, size, before, size + before + after), axis);
    }
  }
  if (is_constant) return pad(y, added_before, added_after, value);
  return y.is_same(x) ? clone(x) : y;
}

const Exports kExports{
    {"pad", &pad_axes, "x, widths, mode='constant', value=0", kInternal,
     "Pads both ends of every axis. The modes that repeat elements take [N, C, ...]."},
};

}  // namespace
}  // namespace oarlock
