// For functions that make sense only of real floats.
#pragma once

#include "ops/elementwise/formulas.h"

namespace oarlock {

inline void check_floating(const Tensor& x, std::string_view op) {
  check_type(is_floating(x.dtype()), op, "needs a floating tensor, got {}", x.dtype());
}

// `x`, in at least float32.
inline Tensor wide_floats(const Tensor& x, std::string_view op) {
  check_floating(x, op);
  return without_halves(x);
}

}  // namespace oarlock
