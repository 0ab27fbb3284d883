#include "ops/nn/window.h"

#include <algorithm>

#include "core/check.h"
#include "core/shape.h"

namespace oarlock {
namespace {

// Small enough that the kernels' sums and products of settings cannot overflow.
constexpr int64_t kLargestSetting = INT32_MAX;

// One value for each of `count` axes, none of them below `least`.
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

// The settings, checked and with a value for each of `count` axes.
struct ExpandedSettings {
  ExpandedSettings(std::string_view op, const WindowSettings& settings, int count)
      : ends(settings.padding.values.size() == 2 * count ? 2 : 1),
        kernel(expand_setting(op, "kernel size", settings.kernel.values, count, 1)),
        stride(expand_setting(op, "stride", settings.stride.values, count, 1)),
        dilation(expand_setting(op, "dilation", settings.dilation.values, count, 1)),
        padding(expand_setting(op, "padding", settings.padding.values, ends * count, 0)) {}

  // Its input and output sizes are 0.
  WindowAxis axis(int64_t i) const {
    return {0, 0, kernel[i], stride[i], dilation[i], padding[ends * i]};
  }
  int64_t total_padding(int64_t i) const {
    return padding[ends * i] + padding[ends * i + ends - 1];
  }

  int ends;  // Entries of `padding` for each axis.
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims padding;
};

// Pads `axis` so that a length of `size` gives ceil(size / stride) results. Returns the total.
int64_t pad_same(WindowAxis& axis, int64_t size) {
  const int64_t total = std::max<int64_t>(axis.span(ceil_div(size, axis.stride)) - size, 0);
  axis.before = total / 2;
  return total;
}

}  // namespace

Window make_window(std::string_view op, const Shape& shape, const WindowSettings& settings) {
  const int count = shape.size() - 2;
  const ExpandedSettings each(op, settings, count);
  Window window;
  for (int64_t i = 0; i < count; ++i) {
    WindowAxis& axis = window[kWindowAxes - count + i];
    axis = each.axis(i);
    axis.input = shape[2 + i];
    // Leaves the kernels room to add a window's span and padding to any position.
    checked_add(axis.input, axis.span(1) + 4 * kLargestSetting, op);
    if (axis.input == 0) continue;
    const int64_t padding =
        settings.same_padding ? pad_same(axis, axis.input) : each.total_padding(i);
    const int64_t room = axis.input + padding - axis.span(1);
    // Rounding towards zero keeps, as in Paddle, a lone window that overhangs by under a stride.
    axis.output = (room + (settings.ceil_mode ? axis.stride - 1 : 0)) / axis.stride + 1;
    check(axis.output > 0, op, "a kernel of size {} with dilation {} exceeds x {} with padding {}",
          each.kernel, each.dilation, shape, each.padding);
  }
  return window;
}

Window make_transposed_window(std::string_view op, const Shape& shape,
                              const WindowSettings& settings, const Dims& output_padding,
                              const Dims& output_size) {
  const int count = shape.size() - 2;
  const ExpandedSettings each(op, settings, count);
  const bool is_sized = !output_size.empty();
  const char* name = is_sized ? "output_size" : "output_padding";
  const Dims wanted =
      expand_setting(op, name, is_sized ? output_size : output_padding, count, is_sized ? 1 : 0);
  Window window;
  for (int64_t i = 0; i < count; ++i) {
    WindowAxis& axis = window[kWindowAxes - count + i];
    axis = each.axis(i);
    axis.output = shape[2 + i];
    check(axis.output > 0 && axis.output <= kLargestSetting, op,
          "x {} has a spatial axis of length {}", shape, axis.output);
    // For "SAME", Paddle cuts off what a convolution of x itself would add.
    const int64_t padding =
        settings.same_padding ? pad_same(axis, axis.output) : each.total_padding(i);
    const int64_t least = axis.span(axis.output) - padding;
    axis.input = is_sized ? wanted[i] : least + wanted[i];
    check(axis.input > 0, op, "the padding {} leaves no result for x {}", each.padding, shape);
    check(axis.input >= least && axis.input - least < axis.stride, op,
          "{} gives spatial axis {} the length {}, but a stride of {} allows only {} to {}", name,
          i, axis.input, axis.stride, least, least + axis.stride - 1);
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
