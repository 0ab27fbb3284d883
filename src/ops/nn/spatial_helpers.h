// What the composites on [N, C, ...] tensors share.
#pragma once

#include <algorithm>
#include <vector>

#include "ops/common.h"
#include "ops/nn/window.h"

namespace oarlock {

// A vector of `values`. It is cloned, so that a static function can replay it as an op.
Tensor constant_vector(const std::vector<int64_t>& values);
Tensor constant_vector(const std::vector<double>& values);

// A vector, shaped to broadcast along one axis of `x`.
Tensor along_axis(const Tensor& vector, const Tensor& x, int axis);

// As take, along a spatial axis. Channels that are innermost in memory stay so, for a faster copy.
Tensor take_pixels(const Tensor& x, const std::vector<int64_t>& positions, int axis);

// Casts 16-bit floats to float32, so that a composite rounds only once, at its end.
inline Tensor widen_half(const Tensor& x) { return is_half(x.dtype()) ? x.astype(kFloat32) : x; }

// How far the last window reaches past the input.
inline int64_t overhang(const WindowAxis& axis) {
  return std::max<int64_t>(axis.span(axis.output) - axis.before - axis.input, 0);
}

}  // namespace oarlock
