// Upgraders of tensor functions.
#include "program/formats/oarlock/upgraders.h"

#include "core/check.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/shape/reshape.h"

namespace oarlock::program::oarlock_format {
namespace {

// Release 0.1.0 also allowed views that exist only in a kernel's own memory order, such as
// channels-last. Those are copies now.
Tensor view_shape(const Tensor& x, const Shape& shape) {
  Tensor result = reshape(x, shape);
  if (has_logical_layout(result) || result.impl().storage.get() == x.impl().storage.get()) {
    return result;
  }
  check(has_logical_layout(x), "view",
        "the shape {} with strides {} has no view of shape {}; use reshape", x.shape(), x.strides(),
        shape);
  result = as_result(std::move(result));
  refuse_writes(result,
                "this view is a copy, so a write to it would be lost; save the program again");
  return result;
}

}  // namespace

std::vector<FunctionDef> tensor_upgraders() {
  return {
      {"view_shape", &view_shape, "x, shape", kInternal, ""},
  };
}

}  // namespace oarlock::program::oarlock_format
