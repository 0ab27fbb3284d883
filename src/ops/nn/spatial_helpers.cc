#include "ops/nn/spatial_helpers.h"

#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"

namespace oarlock {

Tensor constant_vector(const std::vector<int64_t>& values) {
  return clone(from_host(values.data(), {std::ssize(values)}, kInt64));
}

Tensor constant_vector(const std::vector<double>& values) {
  return clone(from_host(values.data(), {std::ssize(values)}, kFloat64));
}

Tensor along_axis(const Tensor& vector, const Tensor& x, int axis) {
  return axis + 1 == x.ndim() ? vector : unsqueeze(vector, Dims(x.ndim() - axis - 1, -1));
}

Tensor take_pixels(const Tensor& x, const std::vector<int64_t>& positions, int axis) {
  const Tensor index = constant_vector(positions);
  if (!has_channels_innermost(x)) return take(x, index, axis);
  return moveaxis(take(moveaxis(x, 1, -1), index, axis - 1), -1, 1);
}

}  // namespace oarlock
