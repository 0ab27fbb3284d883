#include "ops/nn/window.h"

#include <algorithm>

#include "core/check.h"
#include "core/shape.h"

namespace oarlock {
namespace {

// Small enough that the kernels' sums and products of settings cannot overflow.
constexpr int64_t kLargestSetting = INT32_MAX;

}  // namespace

Dims expand_setting(std::string_view op, std::string_view name, const Dims& values, int count,
                    int64_t least) {
  check(values.size() == 1 || values.size() == count, op, "{} {} does not fit {} spatial axes",
        name, values, count);
  for (const int64_t value : values) {
    check(value >= least && value <= kLargestSetting, op, "{} {} must lie between {} and {}", name,
          values, least, kLargestSetting);
  }
  return values.size() == 1 ? Dims(count, values[0]) : values;
}

Window make_window(std::string_view op, const Shape& shape, const WindowSettings& settings) {
  const int count = shape.size() - 2;
  const int ends = settings.padding.values.size() == 2 * count ? 2 : 1;
  const Dims kernel = expand_setting(op, "kernel size", settings.kernel.values, count, 1);
  const Dims stride = expand_setting(op, "stride", settings.stride.values, count, 1);
  const Dims dilation = expand_setting(op, "dilation", settings.dilation.values, count, 1);
  const Dims padding = expand_setting(op, "padding", settings.padding.values, ends * count, 0);
  Window window;
  for (int64_t i = 0; i < count; ++i) {
    WindowAxis& axis = window[kWindowAxes - count + i];
    axis = {shape[2 + i], 0, kernel[i], stride[i], dilation[i], padding[ends * i]};
    // Leaves the kernels room to add a window's span and padding to any position.
    checked_add(axis.input, axis.span(1) + 4 * kLargestSetting, op);
    if (axis.input == 0) continue;
    int64_t both_ends = axis.before + padding[ends * i + ends - 1];
    if (settings.same_padding) {
      both_ends = std::max<int64_t>(axis.span(ceil_div(axis.input, axis.stride)) - axis.input, 0);
      axis.before = both_ends / 2;
    }
    const int64_t room = axis.input + both_ends - axis.span(1);
    // Rounding towards zero keeps, as in Paddle, a lone window that overhangs by under a stride.
    axis.output = (room + (settings.ceil_mode ? axis.stride - 1 : 0)) / axis.stride + 1;
    check(axis.output > 0, op, "a kernel of size {} with dilation {} exceeds x {} with padding {}",
          kernel, dilation, shape, padding);
  }
  return window;
}

Shape window_shape(int64_t first, int64_t second, const Window& window, int64_t WindowAxis::*size,
                   int rank) {
  Shape shape{first, second};
  for (int i = kWindowAxes + 2 - rank; i < kWindowAxes; ++i) shape.push_back(window[i].*size);
  return shape;
}

void check_window_operand(const Tensor& x, const Window& window, int64_t WindowAxis::*size) {
  const Shape& shape = x.shape();
  check(x.ndim() > 2 && x.ndim() <= kWindowAxes + 2, {}, "{} must have 1 to {} spatial axes", shape,
        kWindowAxes);
  const Shape expected = window_shape(shape[0], shape[1], window, size, x.ndim());
  check(shape == expected, {}, "expected an operand of shape {}, got {}", expected, shape);
}

Dims dense_strides(const Shape& shape, bool channels_last) {
  checked_numel(shape);
  return channels_last ? channels_last_strides(shape) : contiguous_strides(shape);
}

Dims axes_beside_channels(int rank) {
  Dims axes{0};
  for (int axis = 2; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace oarlock
