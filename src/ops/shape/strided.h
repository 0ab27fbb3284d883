#pragma once

#include "ops/common.h"

namespace oarlock {

// A view of a vector, with a geometry that counts the vector's elements and lies inside it.
Tensor view_of_vector(const Tensor& vector, const Geometry& geometry);
// Its adjoint: a vector in which each element of `x` is added at its place in `geometry`.
Tensor add_into_vector(const Tensor& x, const Geometry& geometry, int64_t length);

}  // namespace oarlock
