// What the files of this folder share.
#pragma once

#include "core/check.h"
#include "core/shape.h"
#include "dispatch/apply.h"
#include "graph/vjp.h"
#include "oarlock/autograd.h"
#include "oarlock/ops/operators.h"
#include "op/function_def.h"
#include "op/registry.h"

namespace oarlock {

// An uninitialised contiguous tensor on a given place.
Tensor empty_on(Place place, const Shape& shape, DType dtype);

// A number as a 0-d host tensor, to be stored in `dtype`. One that does not fit is an error.
Tensor number_for(const Scalar& value, DType dtype, std::string_view op);

// As reshape, but every size is literal: 0 is an empty axis. Rules and composites use this one, and
// must not write to its result: it goes by the strides in memory, not by the logical layout.
Tensor reshape_exactly(const Tensor& x, const Shape& shape);

// For an optional `dtype` argument.
inline Tensor in_dtype(const Tensor& x, std::optional<DType> dtype) {
  return x.astype(dtype.value_or(x.dtype()));
}

// One result with the shape and dtype of the first operand.
inline void infer_like_input(OpCall& call) {
  call.add_output(call.in(0).shape(), call.in(0).dtype());
}

// Sums `x` down to a shape that broadcasts to its own.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace oarlock
