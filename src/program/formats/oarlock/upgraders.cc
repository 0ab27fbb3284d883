// Upgraders of tensor functions.
#include "program/formats/oarlock/upgraders.h"

#include "core/check.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops/attention.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/sorting.h"
#include "ops/common.h"
#include "ops/shape/views.h"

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

// A tensor given as `alpha` or `scale` was read as a plain number: it got no gradient, and had no
// say in the result's dtype or shape.
template <Tensor (*kCombine)(const Operand&, const Operand&)>
Tensor with_constant_alpha(const Operand& x, const Operand& y, const Scalar& alpha) {
  return alpha.to_complex() == 1.0 ? kCombine(x, y) : kCombine(x, multiply(y, alpha));
}

template <auto kUpdate>
Tensor update_with_constant_alpha(const Tensor& x, const Operand& y, const Scalar& alpha) {
  return alpha.to_complex() == 1.0 ? (x.*kUpdate)(y) : (x.*kUpdate)(multiply(y, alpha));
}

// jit.save has run each stored call, so `backend` is None and the heads suit `enable_gqa`.
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
                 double dropout_p, bool is_causal, bool training,
                 std::optional<std::string_view> /*backend*/, std::optional<double> scale,
                 bool /*enable_gqa*/) {
  return scaled_dot_product_attention(query, key, value,
                                      {mask, training ? dropout_p : 0, is_causal, scale});
}

std::vector<Tensor> grids(const std::vector<Tensor>& vectors, std::string_view indexing) {
  check(indexing == "ij" || indexing == "xy", {}, "indexing is 'ij' or 'xy', not '{}'", indexing);
  return meshgrid(vectors, indexing == "xy");
}

}  // namespace

std::vector<FunctionDef> tensor_upgraders() {
  return {
      {"add", &with_constant_alpha<add>, "x, y, alpha=1", kInternal, ""},
      {"add_", &update_with_constant_alpha<&Tensor::add_>, "x, y, alpha=1", kInternal, ""},
      {"as_result",
       +[](const Tensor& x) { return detached_from_base(reshape_exactly(x, x.shape())); }, "x",
       kInternal, ""},
      {"coordinates", &nonzero, "x", kInternal, ""},
      {"meshgrid", &grids, "x, indexing='ij'", kInternal, ""},
      {"scaled_dot_product_attention", &attention,
       "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, training=True, "
       "backend=None, scale=None, enable_gqa=True",
       kInternal, ""},
      {"select", &where, "condition, x, y", kInternal, ""},
      {"subtract", &with_constant_alpha<subtract>, "x, y, alpha=1", kInternal, ""},
      {"subtract_", &update_with_constant_alpha<&Tensor::subtract_>, "x, y, alpha=1", kInternal,
       ""},
      {"unique", &all_of_distinct<unique>, "x, axis=None, dtype='int64'", kInternal, ""},
      {"unique_consecutive", &all_of_distinct<unique_consecutive>, "x, axis=None, dtype='int64'",
       kInternal, ""},
      {"vector_norm", &norm, "x, p=2.0, axis=None, keepdim=False", kInternal, ""},
      {"view_shape", &view_shape, "x, shape", kInternal, ""},
  };
}

}  // namespace oarlock::program::oarlock_format
