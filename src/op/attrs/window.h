// The attributes of ops that slide a window: convolution and pooling. An op and its adjoints all
// carry the attributes of the forward op.
#pragma once

#include <array>
#include <cstdint>

namespace oarlock {

// Along one spatial axis, tap k of result i reads position i * stride + k * dilation - before.
// Positions outside [0, input) are padding.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;

  // How many positions the first `results` windows span.
  int64_t span(int64_t results) const {
    return (results - 1) * stride + (kernel - 1) * dilation + 1;
  }
  friend bool operator==(const WindowAxis&, const WindowAxis&) = default;
};

// Depth, rows and columns. A tensor with fewer spatial axes uses the last ones.
inline constexpr int kWindowAxes = 3;
using Window = std::array<WindowAxis, kWindowAxes>;

// The windows that Winograd's algorithm may take.
inline bool is_3x3_of_stride_1(const Window& window) {
  const auto fits = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1; };
  return window[0].kernel == 1 && fits(window[1]) && fits(window[2]);
}

struct ConvAttrs {
  Window window;
  int64_t groups;
};

struct PoolAttrs {
  Window window;
  int64_t channels_last;  // Of the pooled tensor, and so of every result.
  int64_t exclusive = 0;  // For averages: padding is left out of the divisor.
  int64_t with_mask = 0;  // For maxima: their positions are a second result.
};

}  // namespace oarlock
