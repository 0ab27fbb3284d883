#include "ops/sparse/entries.h"

#include <numeric>

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/sorting.h"

namespace oarlock::sparse {
namespace {

bool ascend(const Tensor& keys) {
  const int64_t pairs = keys.numel() - 1;
  return pairs < 1 ||
         read_scalar(all(narrow(keys, 0, 0, pairs) < narrow(keys, 0, 1, pairs))).to_int() != 0;
}

Entries merge_repeats(Entries x, bool keeps_order) {
  const Tensor keys = keys_of(x);
  x.order = Order::kAscending;
  if (ascend(keys)) return x;
  const Distinct found = unique(keys);
  if (keeps_order && found.values.numel() == keys.numel()) {
    x.order = Order::kDistinct;
    return x;
  }
  x.coordinates = take(x.coordinates, found.index, 1);
  x.values = sum_rows(x.values, found.inverse, found.values.numel());
  return x;
}

}  // namespace

Shape with_rows(int64_t rows, const Shape& rest) {
  Shape shape{rows};
  shape.append(rest.begin(), rest.end());
  return shape;
}

Tensor first_keys(int64_t count) { return arange(0, count, 1, kInt64); }

Tensor keys_of(const Entries& x, const Dims& axes) {
  Tensor keys;
  for (const int64_t axis : axes) {
    const Tensor along = x.coordinates[axis];
    keys = keys.defined() ? keys * x.shape[axis] + along : along;
  }
  return keys;
}

Tensor leading_keys(const Entries& x, int count) {
  Dims axes(count, 0);
  std::iota(axes.begin(), axes.end(), 0);
  return keys_of(x, axes);
}

Tensor keys_of(const Entries& x) { return leading_keys(x, sparse_axes(x)); }

Tensor coordinates_of(const Tensor& keys, const Shape& sizes) {
  std::vector<Tensor> rows(sizes.size());
  Tensor outer = keys;
  for (int axis = sizes.size() - 1; axis > 0; --axis) {
    const int64_t size = std::max<int64_t>(sizes[axis], 1);  // An empty axis leaves no keys.
    rows[axis] = remainder(outer, size);
    outer = floor_divide(outer, size);
  }
  rows[0] = outer;
  return stack(rows);
}

Tensor sum_rows(const Tensor& values, const Tensor& ids, int64_t rows) {
  Shape shape = values.shape();
  shape[0] = rows;
  return index_add(zeros(shape, values.dtype()), ids, 0, values);
}

Entries entries_at(Entries x, const Tensor& positions) {
  x.coordinates = take(x.coordinates, positions, 1);
  x.values = take(x.values, positions);
  return x;
}

Entries coalesced(Entries x) {
  if (x.order == Order::kAny) return merge_repeats(std::move(x), false);
  if (std::exchange(x.order, Order::kAscending) == Order::kAscending) return x;
  return entries_at(x, argsort(keys_of(x)));
}

Entries without_repeats(Entries x) {
  return x.order == Order::kAny ? merge_repeats(std::move(x), true) : x;
}

Entries without_dense_axes(Entries x) {
  if (sparse_axes(x) == x.shape.size()) return x;
  const int64_t slice = checked_numel(dense_shape(x));
  const Tensor keys = keys_of(x).unsqueeze(1) * slice + first_keys(slice);
  x.coordinates = coordinates_of(reshape_exactly(keys, {keys.numel()}), x.shape);
  x.values = reshape_exactly(x.values, {keys.numel()});
  return x;
}

Entries in_format(Entries x) {
  if (!x.is_csr) return x;
  check(x.shape.size() == 2 || x.shape.size() == 3, {},
        "a CSR tensor has 2 or 3 axes, so it cannot have the shape {}", x.shape);
  return coalesced(without_dense_axes(std::move(x)));
}

SparseTensor result_from(const SparseTensor& operand, Entries result) {
  if (result.values.impl().storage.get() == operand.values().impl().storage.get()) {
    result.values = result.values.clone();
  }
  return SparseTensor(std::move(result));
}

SparseTensor coalesce(const SparseTensor& x) { return result_from(x, coalesced(x.entries())); }

}  // namespace oarlock::sparse
