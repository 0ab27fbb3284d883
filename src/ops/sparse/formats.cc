// COO and CSR tensors from their parts and from dense tensors, and back.
#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/nn/range_check.h"
#include "ops/sparse/entries.h"

namespace oarlock::sparse {
namespace {

constexpr std::string_view kCoo = "sparse_coo_tensor";
constexpr std::string_view kCsr = "sparse_csr_tensor";

// The shortest axis that holds these indices.
int64_t length_for(const Tensor& indices) {
  return indices.numel() == 0 ? 0
                              : checked_add(std::max<int64_t>(indices.max().item<int64_t>(), 0), 1);
}

// A batch shows in offsets that fall, where the second matrix starts.
Shape smallest_csr_shape(const Tensor& crows, const Tensor& cols) {
  const std::vector<int64_t> offsets = crows.to_vector<int64_t>();
  check(!offsets.empty(), kCsr, "crows is empty, but must start with 0");
  const int64_t each = std::ranges::is_sorted_until(offsets) - offsets.begin();
  if (each == crows.numel()) return {each - 1, length_for(cols)};
  return {crows.numel() / each, each - 1, length_for(cols)};
}

// For each of `count` entries, its row among those of all matrices. `offsets` has a row for each.
Tensor rows_from(const Tensor& offsets, int64_t count) {
  const int64_t rows = offsets.shape(1) - 1;
  const Tensor first = checked_integers(narrow(offsets, 1, 0, 1), CheckedOperand::kCsrStart, 0, 0);
  const Tensor lengths = checked_integers(narrow(offsets, 1, 1, rows) - narrow(offsets, 1, 0, rows),
                                          CheckedOperand::kCsrLengths, 0, count);
  const Tensor total = checked_integers(lengths.sum(), CheckedOperand::kCsrTotal, count, count);
  // The sum makes the result depend on every check, so that a compiled function drops none.
  const Tensor ends =
      cumsum(reshape_exactly(lengths, {lengths.numel()}), 0) + (first.sum() + total - count);
  // An entry's row is the number of rows that end at or before it.
  return cumsum(narrow(sum_rows(ones_like(ends), ends, count + 1), 0, 0, count), 0);
}

// A copy in the dtype that the indices were given in, which a reshape may have outgrown.
Tensor in_index_dtype(const Entries& x, const Tensor& indices) {
  if (x.index_dtype == kInt64) return indices.clone();
  const int bits =
      8 * static_cast<int>(item_size(x.index_dtype)) - (x.index_dtype == kUInt8 ? 0 : 1);
  return checked_integers(indices, CheckedOperand::kNarrowIndices, 0, (int64_t{1} << bits) - 1)
      .astype(x.index_dtype);
}

}  // namespace

SparseTensor SparseTensor::coo(const Tensor& indices, const Tensor& values,
                               const std::optional<Shape>& given) {
  const Tensor wide = as_integers(indices, CheckedOperand::kCooIndices);
  check(indices.ndim() == 2 && indices.shape(0) > 0 && indices.shape(0) <= kMaxRank, kCoo,
        "indices must be [sparse axes, entries], but has the shape {}", indices.shape());
  check(values.ndim() > 0 && values.shape(0) == indices.shape(1), kCoo,
        "there are indices for {} entries, but values has the shape {}", indices.shape(1),
        values.shape());
  std::vector<Tensor> rows = unbind(wide);
  Shape shape;
  for (int axis = 0; axis < std::ssize(rows); ++axis) {
    shape.push_back(given && axis < given->size() ? (*given)[axis] : length_for(rows[axis]));
  }
  shape.append(values.shape().begin() + 1, values.shape().end());
  check(!given || *given == shape, kCoo,
        "indices of the shape {} and values of the shape {} do not fit the shape {}",
        indices.shape(), values.shape(), given.value_or(shape));
  checked_numel(shape, kCoo);
  for (int axis = 0; axis < std::ssize(rows); ++axis) {
    rows[axis] = checked_integers(rows[axis], CheckedOperand::kCooIndices, 0, shape[axis] - 1);
  }
  return SparseTensor({stack(rows), values, shape, Order::kAny, false, indices.dtype()});
}

SparseTensor SparseTensor::csr(const Tensor& crows, const Tensor& cols, const Tensor& values,
                               const std::optional<Shape>& given) {
  const Tensor offsets = as_integers(crows, CheckedOperand::kCsrOffsets);
  const Tensor columns = as_integers(cols, CheckedOperand::kCsrColumns);
  check(crows.ndim() == 1 && cols.ndim() == 1 && values.shape() == cols.shape(), kCsr,
        "crows, cols and values must be vectors, the last two of one length, but have the shapes "
        "{}, {} and {}",
        crows.shape(), cols.shape(), values.shape());
  const Shape shape = given ? *given : smallest_csr_shape(offsets, columns);
  const int rank = shape.size();
  check(rank == 2 || rank == 3, kCsr, "the shape must have 2 or 3 axes, but is {}", shape);
  checked_numel(shape, kCsr);
  const Shape table{rank == 3 ? shape[0] : 1, checked_add(shape[rank - 2], 1, kCsr)};
  check(crows.numel() == checked_numel(table, kCsr), kCsr,
        "the shape {} needs {} offsets in crows, but there are {}", shape, table[0] * table[1],
        crows.numel());
  const Tensor rows = rows_from(reshape_exactly(offsets, table), cols.numel());
  const Tensor coordinates =
      concat({coordinates_of(rows, {shape.begin(), shape.end() - 1}),
              checked_integers(columns, CheckedOperand::kCsrColumns, 0, shape[rank - 1] - 1)
                  .unsqueeze(0)});
  const DType dtype = crows.dtype() == cols.dtype() ? cols.dtype() : kInt64;
  return SparseTensor({coordinates, values, shape, Order::kAny, true, dtype});
}

SparseTensor SparseTensor::from_dense(const Tensor& x, int64_t sparse_dim) {
  check(sparse_dim >= 1 && sparse_dim <= x.ndim(), "to_sparse_coo",
        "a tensor of the shape {} cannot have {} sparse axes", x.shape(), sparse_dim);
  const Shape sizes(x.shape().begin(), x.shape().begin() + sparse_dim);
  const Shape rest(x.shape().begin() + sparse_dim, x.shape().end());
  const Tensor slices = reshape_exactly(x, with_rows(checked_numel(sizes), rest));
  Tensor is_stored = slices.astype(kBool);
  if (!rest.empty()) {
    is_stored = any(reshape_exactly(is_stored, {slices.shape(0), checked_numel(rest)}), {1});
  }
  const Tensor keys = nonzero(is_stored).squeeze({1});
  return SparseTensor(
      {coordinates_of(keys, sizes), take(slices, keys), x.shape(), Order::kAscending});
}

Tensor SparseTensor::indices() const {
  check_type(!is_csr(), "indices", "a CSR tensor has crows and cols instead");
  return in_index_dtype(entries_, entries_.coordinates);
}

Tensor SparseTensor::crows() const {
  check_type(is_csr(), "crows", "a COO tensor has indices instead");
  const int rank = shape().size();
  const Shape table{product(shape(), 0, rank - 2), shape()[rank - 2]};
  const Tensor lengths =
      sum_rows(ones({nnz()}, kInt64), leading_keys(entries_, rank - 1), table[0] * table[1]);
  const Tensor offsets = pad(cumsum(reshape_exactly(lengths, table), 1), {0, 1}, {0, 0}, 0);
  return in_index_dtype(entries_, reshape_exactly(offsets, {offsets.numel()}));
}

Tensor SparseTensor::cols() const {
  check_type(is_csr(), "cols", "a COO tensor has indices instead");
  return in_index_dtype(entries_, entries_.coordinates[-1]);
}

Tensor SparseTensor::to_dense() const {
  const int64_t slices = checked_numel(sparse_shape(entries_));
  return reshape_exactly(sum_rows(values(), keys_of(entries_), slices), shape());
}

SparseTensor SparseTensor::to_coo() const {
  Entries result = entries_;
  result.is_csr = false;
  return result_from(*this, result);
}

SparseTensor SparseTensor::to_csr() const {
  Entries result = entries_;
  result.is_csr = true;
  return result_from(*this, in_format(result));
}

}  // namespace oarlock::sparse
