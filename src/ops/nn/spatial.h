// What the composites on [N, C, ...] tensors share.
#pragma once

#include <algorithm>
#include <vector>

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/axes.h"
#include "ops/common.h"
#include "ops/nn/window.h"

namespace oarlock {

// A vector of `values`. It is cloned, so that a static function can replay it as an op.
template <class T>
Tensor constant_vector(const std::vector<T>& values) {
  return clone(from_host(values.data(), {std::ssize(values)}, dtype_of<T>()));
}

// A vector, shaped to broadcast along one axis of `x`.
inline Tensor along_axis(const Tensor& vector, const Tensor& x, int axis) {
  return axis + 1 == x.ndim() ? vector : unsqueeze(vector, Dims(x.ndim() - axis - 1, -1));
}

// As take, along a spatial axis. Channels that are innermost in memory stay so, for a faster copy.
inline Tensor take_pixels(const Tensor& x, const std::vector<int64_t>& positions, int axis) {
  const Tensor index = constant_vector(positions);
  if (!has_channels_innermost(x)) return take(x, index, axis);
  return moveaxis(take(moveaxis(x, 1, -1), index, axis - 1), -1, 1);
}

// Casts 16-bit floats to float32, so that a composite rounds only once, at its end.
inline Tensor widen_half(const Tensor& x) { return is_half(x.dtype()) ? x.astype(kFloat32) : x; }

// How far the last window reaches past the input.
inline int64_t overhang(const WindowAxis& axis) {
  return std::max<int64_t>(axis.span(axis.output) - axis.before - axis.input, 0);
}

}  // namespace oarlock
