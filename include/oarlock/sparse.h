// Sparse tensors in the COO and CSR formats:
//
//   const auto a = sparse::SparseTensor::coo(indices, values, Shape{1000, 1000});
//   sparse::matmul(a, x).sum().backward();  // Reaches `values` and `x`.
//
// A sparse tensor is made of dense ones, and its functions are composites of ordinary ops, so
// gradients of any order flow through values(). Entries with the same coordinates add up.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "oarlock/ops/decompositions.h"
#include "oarlock/tensor.h"

namespace oarlock::detail {

// Both formats list the coordinates of every entry. CSR only promises that the rows ascend.
struct SparseEntries {
  // What is known without reading the coordinates. Saved programs hold these numbers.
  enum class Order : uint8_t { kAny = 0, kDistinct = 1, kAscending = 2 };

  Tensor coordinates;  // int64 [sparse axes, entries], within the shape.
  Tensor values;       // [entries, dense axes...]
  Shape shape;
  Order order = Order::kAny;
  bool is_csr = false;
  DType index_dtype = kInt64;
};

}  // namespace oarlock::detail

namespace oarlock::sparse {

class SparseTensor {
 public:
  // `indices` is [sparse axes, entries], and `values` [entries, dense axes...]. The indices are
  // checked and copied, and the values shared. The default shape is the smallest that fits.
  static SparseTensor coo(const Tensor& indices, const Tensor& values,
                          const std::optional<Shape>& shape = {});
  // A matrix, or a batch of them. Row i has the entries from crows[i] up to crows[i + 1]; in a
  // batch, the offsets of each matrix start from 0 again.
  static SparseTensor csr(const Tensor& crows, const Tensor& cols, const Tensor& values,
                          const std::optional<Shape>& shape = {});
  // COO, of the slices along the first `sparse_dim` axes that are not all zero.
  static SparseTensor from_dense(const Tensor& x, int64_t sparse_dim);
  explicit SparseTensor(detail::SparseEntries entries) : entries_(std::move(entries)) {}

  const Shape& shape() const { return entries_.shape; }
  DType dtype() const { return values().dtype(); }
  int64_t nnz() const { return values().shape(0); }
  bool is_csr() const { return entries_.is_csr; }
  // Whether the entries are known to be in row-major order, without repeats.
  bool is_coalesced() const { return entries_.order == detail::SparseEntries::Order::kAscending; }

  // The stored values themselves: a write to them changes this tensor.
  const Tensor& values() const { return entries_.values; }
  // Copies. The first is for COO, and the others are for CSR.
  Tensor indices() const;
  Tensor crows() const;
  Tensor cols() const;

  Tensor to_dense() const;
  SparseTensor to_coo() const;
  SparseTensor to_csr() const;

  const detail::SparseEntries& entries() const { return entries_; }

 private:
  detail::SparseEntries entries_;
};

// Sorts the entries and sums repeats.
SparseTensor coalesce(const SparseTensor& x);
// Applies an element-wise function to the stored values, once repeats are summed.
SparseTensor map_values(const SparseTensor& x,
                        const std::function<Tensor(const Tensor&)>& function);

// Of two tensors with one shape and format. The result stores each position that either does.
SparseTensor add(const SparseTensor& x, const SparseTensor& y);
SparseTensor subtract(const SparseTensor& x, const SparseTensor& y);
SparseTensor multiply(const SparseTensor& x, const SparseTensor& y);
// Stores every position, since 0 / 0 is NaN.
SparseTensor divide(const SparseTensor& x, const SparseTensor& y);
// The elements of `x` at the positions that `mask` stores.
SparseTensor mask_as(const Tensor& x, const SparseTensor& mask);

// Some summed axes stay, with a length of 1, where COO would have no sparse axis, or CSR fewer
// than two.
SparseTensor sum(const SparseTensor& x, const Dims& axes = {}, bool keepdim = false);
SparseTensor transpose(const SparseTensor& x, const Dims& perm);
SparseTensor reshape(const SparseTensor& x, const Shape& shape);
SparseTensor slice(const SparseTensor& x, const Dims& axes, const Dims& starts, const Dims& ends);

// Of matrices, or of batches of one shape. A dense operand beside a matrix may be a vector. The
// dtypes are the same, except that either may be the complex form of the other.
Tensor matmul(const SparseTensor& x, const Tensor& y);
Tensor matmul(const Tensor& x, const SparseTensor& y);
SparseTensor matmul(const SparseTensor& x, const SparseTensor& y);
// The product of `x` and `y`, computed only at the positions that `mask` stores.
SparseTensor masked_matmul(const Tensor& x, const Tensor& y, const SparseTensor& mask);
// As for a dense matrix. Centring leaves `x` sparse, and the results are dense.
LowRank pca_lowrank(const SparseTensor& x, std::optional<int64_t> rank = {}, bool center = true,
                    int64_t iterations = 2);

}  // namespace oarlock::sparse
