// Reading and writing by index. Every index is checked; negative ones count from the end.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// x[indices] and x[indices] = value, by NumPy's rules.
Tensor get_item(const Tensor& x, std::span<const Index> indices);
void set_item(const Tensor& x, std::span<const Index> indices, const Operand& value);

// `axis` of `x` is replaced by the axes of `index`, which may have any shape.
Tensor take(const Tensor& x, const Tensor& index, int64_t axis = 0);
// `index` is a vector.
Tensor index_select(const Tensor& x, const Tensor& index, int64_t axis = 0);
// As index_select; `index` may also be 0-d, which drops the axis, or a column.
Tensor gather(const Tensor& x, const Tensor& index, int64_t axis = 0);
// The adjoint of take: a copy of `x` with the slices of `values` added at `index`.
Tensor index_add(const Tensor& x, const Tensor& index, int64_t axis, const Tensor& values);
Tensor take_along_axis(const Tensor& x, const Tensor& indices, int64_t axis, bool broadcast = true);
// A copy of `x` with rows `index` replaced by `updates`; without `overwrite`, repeats are summed.
Tensor scatter(const Tensor& x, const Tensor& index, const Tensor& updates, bool overwrite = true);
// The last axis of `index` holds coordinates in the leading axes of `x`.
Tensor gather_nd(const Tensor& x, const Tensor& index);
// The adjoint of gather_nd: a copy of `x` with `updates` added.
Tensor scatter_nd_add(const Tensor& x, const Tensor& index, const Tensor& updates);
// take_along_axis for the rows of two matrices.
Tensor index_sample(const Tensor& x, const Tensor& index);
// A vector of the elements where `mask` holds. The two broadcast.
Tensor masked_select(const Tensor& x, const Tensor& mask);
// A view, with the diagonal as the last axis. A positive offset lies above the main one.
Tensor diagonal(const Tensor& x, int64_t offset = 0, int64_t first_axis = 0,
                int64_t second_axis = 1);
// The diagonal of a matrix, or the square matrix with a vector as its diagonal.
Tensor diag(const Tensor& x, int64_t offset = 0, const Scalar& padding = 0);
// The square matrix with all of `x` on one diagonal.
Tensor diagflat(const Tensor& x, int64_t offset = 0);
// The sum of a diagonal, in the dtype of `x`.
Tensor trace(const Tensor& x, int64_t offset = 0, int64_t first_axis = 0, int64_t second_axis = 1);
// The coordinates of the non-zero elements: [count, x.ndim()].
Tensor nonzero(const Tensor& x);

// Rows of `weight`. Negative ids are refused; `padding_idx` gives zeros and gets no gradient.
// With `sparse`, a weight that is a leaf gets a row-sparse gradient (oarlock/row_sparse.h).
Tensor embedding(const Tensor& ids, const Tensor& weight, std::optional<int64_t> padding_idx = {},
                 bool sparse = false);
// float32 rows; with num_classes=-1, as many classes as the largest label needs.
Tensor one_hot(const Tensor& labels, int64_t num_classes = -1);

}  // namespace oarlock
