// What the functions of COO and CSR tensors share. An entry's *key* is its row-major position among
// the sparse axes, so sorting entries and matching them are operations on one int64 vector.
#pragma once

#include "oarlock/sparse.h"
#include "ops/common.h"

namespace oarlock::sparse {

using Entries = detail::SparseEntries;
using Order = Entries::Order;

inline int sparse_axes(const Entries& x) { return static_cast<int>(x.coordinates.shape(0)); }
inline int64_t count_of(const Entries& x) { return x.coordinates.shape(1); }
inline Shape sparse_shape(const Entries& x) {
  return {x.shape.begin(), x.shape.begin() + sparse_axes(x)};
}
inline Shape dense_shape(const Entries& x) {
  return {x.shape.begin() + sparse_axes(x), x.shape.end()};
}
Shape with_rows(int64_t rows, const Shape& rest);
// 0, 1, ... up to `count`.
Tensor first_keys(int64_t count);

// Row-major positions among the given sparse axes, or among all of them.
Tensor keys_of(const Entries& x, const Dims& axes);
Tensor keys_of(const Entries& x);
// Those among the first `count` axes.
Tensor leading_keys(const Entries& x, int count);
Tensor coordinates_of(const Tensor& keys, const Shape& sizes);

// Row i is the sum of the rows of `values` whose id is i.
Tensor sum_rows(const Tensor& values, const Tensor& ids, int64_t rows);
// The entries at `positions`, with the order left as it is stated.
Entries entries_at(Entries x, const Tensor& positions);

// These return `x` itself if it has the property already.
Entries coalesced(Entries x);
// Entries keep their order unless some repeat.
Entries without_repeats(Entries x);
// Every element of a dense slice becomes an entry.
Entries without_dense_axes(Entries x);
// Restores what CSR promises, after the coordinates changed.
Entries in_format(Entries x);

// As a function's result, whose values must not be those of its operand.
SparseTensor result_from(const SparseTensor& operand, Entries result);

// The value of `x` at each entry of `pattern`, which has the same shape and sparse axes.
Tensor values_at(const SparseTensor& x, const SparseTensor& pattern);

}  // namespace oarlock::sparse
