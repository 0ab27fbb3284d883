// What the transforms of oarlock/func.h share.
#pragma once

#include "oarlock/func.h"
#include "ops/common.h"
#include "ops/shape/views.h"

namespace oarlock::func {

// A result that the caller may write to: it aliases no argument, and no other result.
inline Tensor own_result(Tensor y) {
  y = as_result(std::move(y));
  return is_sole_owner(y) && y.is_contiguous() ? y : row_major_copy(y);
}

inline TensorsFunction on_lists(Function f) {
  return [f = std::move(f)](const std::vector<Tensor>& x) { return std::vector{f(x[0])}; };
}

}  // namespace oarlock::func
