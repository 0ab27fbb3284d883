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
  PerAxis padding;  // May also give both ends of each axis.
  PerAxis dilation = 1;
  bool same_padding = false;  // In place of `padding`.
  bool ceil_mode = false;
};

// Checks the settings, and places the window on a tensor of shape [N, C, ...].
Window make_window(std::string_view op, const Shape& shape, const WindowSettings& settings);

// The window of a convolution whose result has `shape`. The size of its input is `output_size`, or
// if that is empty, `output_padding` more than the least.
Window make_transposed_window(std::string_view op, const Shape& shape,
                              const WindowSettings& settings, const Dims& output_padding,
                              const Dims& output_size);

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

// Every axis but that of the channels: 0, 2, 3, ...
Dims axes_beside_channels(int rank);

}  // namespace oarlock
