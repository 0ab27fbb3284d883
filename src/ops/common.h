// What the files of this folder share.
#pragma once

#include "core/check.h"
#include "core/shape.h"
#include "dispatch/apply.h"
#include "dispatch/export.h"
#include "dispatch/vjp.h"
#include "oarlock/autograd.h"
#include "oarlock/ops.h"

namespace oarlock {

// An uninitialised contiguous tensor on a given place.
Tensor empty_on(Place place, const Shape& shape, DType dtype);

// A number as a 0-d host tensor, to be stored in `dtype`. One that does not fit is an error.
Tensor number_for(const Scalar& value, DType dtype, std::string_view op);

// As reshape, but every size is literal: 0 is an empty axis. Rules and composites use this one.
Tensor reshape_exactly(const Tensor& x, const Shape& shape);

// Sums `x` down to a shape that broadcasts to its own.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace oarlock
