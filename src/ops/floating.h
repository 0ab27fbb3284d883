// How composites check their operands' dtypes, and widen 16-bit floats.
#pragma once

#include "ops/common.h"

namespace oarlock {

inline void check_alike(const Tensor& x, const Tensor& y, std::string_view op) {
  check(x.shape() == y.shape() && x.dtype() == y.dtype(), op,
        "a {} tensor of shape {} does not match a {} one of shape {}", x.dtype(), x.shape(),
        y.dtype(), y.shape());
}

// 16-bit floats would be rounded after each step. Other dtypes stay.
inline Tensor without_halves(const Tensor& x) {
  return is_half(x.dtype()) ? x.astype(kFloat32) : x;
}

inline void check_floating(const Tensor& x, std::string_view op) {
  check_type(is_floating(x.dtype()), op, "needs a floating tensor, got {}", x.dtype());
}

// `x`, in at least float32.
inline Tensor wide_floats(const Tensor& x, std::string_view op) {
  check_floating(x, op);
  return without_halves(x);
}

}  // namespace oarlock
