// The shape arithmetic of ops on [N, C, ...] tensors: convolution, pooling and batch norm.
#pragma once

#include <string_view>

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"
#include "op/attrs/window.h"

namespace oarlock {

struct WindowSettings {
  PerAxis kernel;
  PerAxis stride;
  PerAxis padding;
  PerAxis dilation = 1;
  bool same_padding = false;
  bool ceil_mode = false;
};

// One value for each of `count` axes, none of them below `least`.
Dims expand_setting(std::string_view op, std::string_view name, const Dims& values, int count,
                    int64_t least);

// Checks the settings, and places the window on a tensor of shape [N, C, ...].
Window make_window(std::string_view op, const Shape& shape, const WindowSettings& settings);

// [first, second, ...], followed by one of the sizes of each of the window's last rank - 2 axes.
Shape window_shape(int64_t first, int64_t second, const Window& window, int64_t WindowAxis::*size,
                   int rank);

// For infer functions: checks that the spatial sizes of `x` are the window's.
void check_window_operand(const Tensor& x, const Window& window, int64_t WindowAxis::*size);

inline bool has_channels_innermost(const Tensor& x) {
  return x.shape()[1] > 1 && x.strides()[1] == 1;
}
// The strides of a dense result.
Dims dense_strides(const Shape& shape, bool channels_last);

// 0, 2, 3, ...
Dims axes_beside_channels(int rank);

}  // namespace oarlock
