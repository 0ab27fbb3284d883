// Checks for the functions that order elements and give their positions.
#pragma once

#include "ops/common.h"

namespace oarlock {

inline void check_ordered(const Tensor& x, std::string_view op) {
  check_type(!is_complex(x.dtype()), op, "complex numbers have no order");
}

inline int64_t length_of(const Tensor& x, int64_t axis, std::string_view op) {
  const int along = normalize_axis(axis, x.ndim(), op);
  return x.ndim() == 0 ? 1 : x.shape()[along];
}

// A position or a count along an axis of this length can be as large as the length.
inline void check_position_dtype(DType dtype, int64_t length) {
  check_type(dtype == kInt32 || dtype == kInt64, {}, "dtype is int32 or int64, not {}", dtype);
  check(dtype == kInt64 || length <= INT32_MAX, {}, "positions among {} elements overflow int32",
        length);
}

}  // namespace oarlock
