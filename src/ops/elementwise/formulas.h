// What the short composites share.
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

}  // namespace oarlock
