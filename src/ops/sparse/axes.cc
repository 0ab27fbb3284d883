// Functions of COO and CSR tensors that sum, reorder, regroup or cut axes.
#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/sparse/entries.h"

namespace oarlock::sparse {
namespace {

// A view of one element with the shape of `x`. The dense function checks its arguments on it, and
// gives the result's shape.
Tensor stand_in(const SparseTensor& x) { return empty({}, kBool).expand(x.shape()); }

// Sums the sparse axes of the bit mask `summed` down to a length of 1.
Entries sum_sparse_axes(Entries x, uint32_t summed) {
  const int axes = sparse_axes(x);
  const uint32_t all_axes = (1U << axes) - 1;
  if ((summed & all_axes) == 0) return x;
  std::vector<Tensor> rows = unbind(x.coordinates);
  for (int axis = 0; axis < axes; ++axis) {
    if (!has_axis(summed, axis)) continue;
    rows[axis] = zeros_like(rows[axis]);
    x.shape[axis] = 1;
  }
  if ((summed & all_axes) == all_axes) {
    x.coordinates = zeros({axes, 1}, kInt64);
    x.values = x.values.sum({0}, true);
    x.order = Order::kAscending;
    return x;
  }
  x.coordinates = stack(rows);
  x.order = Order::kAny;
  return coalesced(x);
}

}  // namespace

SparseTensor sum(const SparseTensor& x, const Dims& axes, bool keepdim) {
  const int rank = x.shape().size();
  const uint32_t summed = axis_mask(axes, rank, {});
  Entries result = x.entries();
  const int sparse = sparse_axes(result);
  if (!is_inexact(x.dtype())) result.values = result.values.astype(kInt64);
  Dims inner;
  for (int axis = sparse; axis < rank; ++axis) {
    if (!has_axis(summed, axis)) continue;
    inner.push_back(axis - sparse + 1);
    result.shape[axis] = 1;
  }
  if (!inner.empty()) result.values = result.values.sum(inner, true);
  result = sum_sparse_axes(result, summed);
  if (keepdim) return result_from(x, result);

  if (!inner.empty()) result.values = result.values.squeeze(inner);
  std::vector<Tensor> rows;
  Shape shape;
  int spare = sparse - (x.is_csr() ? 2 : 1);
  for (int axis = 0; axis < sparse; ++axis) {
    if (has_axis(summed, axis) && spare-- > 0) continue;
    rows.push_back(result.coordinates[axis]);
    shape.push_back(result.shape[axis]);
  }
  shape.append(result.values.shape().begin() + 1, result.values.shape().end());
  result.coordinates = stack(rows);
  result.shape = shape;
  return result_from(x, result);
}

SparseTensor transpose(const SparseTensor& x, const Dims& perm) {
  const Shape shape = stand_in(x).transpose(perm).shape();
  Dims sources = perm;
  for (int64_t& axis : sources) axis = normalize_axis(axis, shape.size(), {});
  Entries result = x.entries();
  const auto is_dense = [&](int64_t axis) { return axis >= sparse_axes(result); };
  if (std::any_of(sources.begin(), sources.begin() + sparse_axes(result), is_dense)) {
    result = without_dense_axes(result);
  }
  std::vector<Tensor> rows;
  Dims inner{0};
  for (const int64_t axis : sources) {
    if (is_dense(axis)) {
      inner.push_back(axis - sparse_axes(result) + 1);
    } else {
      rows.push_back(result.coordinates[axis]);
    }
  }
  result.coordinates = stack(rows);
  result.values = result.values.transpose(inner).contiguous();
  result.shape = shape;
  result.order = std::min(result.order, Order::kDistinct);
  return result_from(x, in_format(result));
}

SparseTensor reshape(const SparseTensor& x, const Shape& given) {
  const Shape shape = stand_in(x).reshape(given).shape();
  check(!shape.empty(), {}, "a sparse tensor needs at least one axis");
  Entries result = x.entries();
  const Shape inner = dense_shape(result);
  const bool keeps_slices = shape.size() > inner.size() && checked_numel(inner) > 0 &&
                            std::equal(inner.begin(), inner.end(), shape.end() - inner.size());
  if (!keeps_slices) result = without_dense_axes(result);
  const int dense_axes = result.values.ndim() - 1;
  result.coordinates = coordinates_of(keys_of(result), {shape.begin(), shape.end() - dense_axes});
  result.shape = shape;
  return result_from(x, in_format(result));
}

SparseTensor slice(const SparseTensor& x, const Dims& axes, const Dims& starts, const Dims& ends) {
  Entries result = x.entries();
  const int sparse = sparse_axes(result);
  result.shape = oarlock::slice(stand_in(x), axes, starts, ends).shape();
  axis_mask(axes, result.shape.size(), {});  // Refuses repeats.
  std::vector<Tensor> rows = unbind(result.coordinates);
  Tensor is_inside;
  for (int i = 0; i < axes.size(); ++i) {
    const int axis = normalize_axis(axes[i], result.shape.size(), {});
    const int64_t size = x.shape()[axis];
    const int64_t start = std::clamp<int64_t>(starts[i] + (starts[i] < 0 ? size : 0), 0, size);
    if (axis >= sparse) {
      result.values = narrow(result.values, axis - sparse + 1, start, result.shape[axis]);
      continue;
    }
    rows[axis] = rows[axis] - start;
    const Tensor along = logical_and(rows[axis] >= 0, rows[axis] < result.shape[axis]);
    is_inside = is_inside.defined() ? logical_and(is_inside, along) : along;
  }
  if (is_inside.defined()) {
    result.coordinates = stack(rows);
    result = entries_at(result, nonzero(is_inside).squeeze({1}));
  }
  return result_from(x, result);
}

}  // namespace oarlock::sparse
