// Upgraders of tensor functions.
#include "program/formats/oarlock/upgraders.h"

#include "core/check.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduction.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/sorting.h"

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

// These gave all four results, whichever the caller wanted.
template <Distinct (*kFind)(const Tensor&, std::optional<int64_t>)>
std::vector<Tensor> all_of_distinct(const Tensor& x, std::optional<int64_t> axis, DType dtype) {
  const Distinct found = kFind(x, axis);
  check(dtype == kInt64 || (dtype == kInt32 && found.inverse.numel() <= INT32_MAX), {},
        "{} cannot hold the positions", dtype);
  return {found.values, cast(found.index, dtype), cast(found.inverse, dtype),
          cast(found.counts, dtype)};
}

}  // namespace

std::vector<FunctionDef> tensor_upgraders() {
  return {
      {"coordinates", &nonzero, "x", kInternal, ""},
      {"select", &where, "condition, x, y", kInternal, ""},
      {"unique", &all_of_distinct<unique>, "x, axis=None, dtype='int64'", kInternal, ""},
      {"unique_consecutive", &all_of_distinct<unique_consecutive>, "x, axis=None, dtype='int64'",
       kInternal, ""},
      {"vector_norm", &norm, "x, p=2.0, axis=None, keepdim=False", kInternal, ""},
      {"view_shape", &view_shape, "x, shape", kInternal, ""},
  };
}

}  // namespace oarlock::program::oarlock_format
