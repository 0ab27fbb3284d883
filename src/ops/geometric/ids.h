#pragma once

#include <string_view>

#include "oarlock/ops/elementwise/cast.h"
#include "ops/common.h"

namespace oarlock {

// A vector or a column of integers, as an int64 vector.
inline Tensor id_vector(const Tensor& ids, std::string_view role, std::string_view op) {
  check_type(is_integer(ids.dtype()), op, "{} must be integers, not {}", role, ids.dtype());
  check(ids.ndim() == 1 || (ids.ndim() == 2 && ids.shape(1) == 1), op,
        "{} must be a vector or a column, not of the shape {}", role, ids.shape());
  return cast(reshape_exactly(ids, {ids.numel()}), kInt64);
}

}  // namespace oarlock
