// The dtypes that transforms take.
#pragma once

#include "ops/common.h"

namespace oarlock {

// Integers get the default dtype. Other dtypes stay.
inline Tensor without_integers(const Tensor& x) {
  return is_integer(x.dtype()) ? x.astype(get_default_dtype()) : x;
}

}  // namespace oarlock
