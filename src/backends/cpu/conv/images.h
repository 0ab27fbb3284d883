// How the convolution kernels address tensors of shape [N, C, ...].
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "backends/cpu/elementwise/strided_copy.h"
#include "core/tensor_impl.h"
#include "op/attrs/window.h"

namespace oarlock::cpu {

// A position, size or stride over four axes: image, depth, row and column.
using Quad = std::array<int64_t, kWindowAxes + 1>;

inline int64_t dot(const Quad& a, const Quad& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

// The offsets of all points of a grid, in row-major order.
inline std::vector<int64_t> grid_offsets(const Quad& sizes, const Quad& strides) {
  std::vector<int64_t> offsets(checked_numel({sizes[0], sizes[1], sizes[2], sizes[3]}));
  // Each axis repeats the offsets of those inside it.
  for (int64_t axis = kWindowAxes, done = 1; axis >= 0 && !offsets.empty(); done *= sizes[axis--]) {
    const int64_t end = done * sizes[axis];
    const int64_t stride = strides[axis];
    for (int64_t i = done; i < end; ++i)
      offsets[i] = done == 1 ? i * stride : offsets[i - done] + stride;
  }
  return offsets;
}

// A tensor of shape [N, C, ...], with absent spatial axes given length 1.
template <class T>
struct Images {
  explicit Images(const Tensor& x)
      : data(host_data<T>(x)),
        sizes{x.shape()[0], 1, 1, 1},
        strides{x.strides()[0]},
        channels(x.shape()[1]),
        channel_stride(channels == 1 ? 1 : x.strides()[1]) {
    std::copy_backward(x.shape().begin() + 2, x.shape().end(), sizes.end());
    std::copy_backward(x.strides().begin() + 2, x.strides().end(), strides.end());
  }

  T* data;
  Quad sizes;
  Quad strides;
  int64_t channels;
  int64_t channel_stride;
};

// Dense, with `lanes` channels innermost: all of them, or one.
inline Tensor with_lanes(const Tensor& x, int64_t lanes) {
  return with_layout(
      x, lanes > 1 ? channels_last_strides(x.shape()) : contiguous_strides(x.shape()), x.dtype());
}

}  // namespace oarlock::cpu
