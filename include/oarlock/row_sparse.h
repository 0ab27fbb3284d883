// Row-sparse tensors, which Paddle calls SelectedRows: the gradients of sparse embeddings.
//
// One has the shape of the whole table, but stores only a list of row indices and a block with one
// row for each. The rows of a repeated index add up, and rows that are not listed are zero. It can
// be cloned, cast, moved, negated, and multiplied or divided by one number. Other ops refuse it,
// and it is never differentiable.
#pragma once

#include <cstdint>

#include "oarlock/tensor.h"

namespace oarlock {

// A row-sparse tensor of `height` rows, from copies of a vector of indices and of their values.
Tensor selected_rows(const Tensor& rows, const Tensor& values, int64_t height);

// A copy of the indices of a row-sparse tensor, as an int64 vector.
Tensor rows_of(const Tensor& x);
// Its block of stored rows. A write to the block changes `x`.
Tensor values_of(const Tensor& x);

// A copy in which the indices ascend and none repeats.
Tensor merge_rows(const Tensor& x);
// The whole table; `x` itself if it is dense already.
Tensor to_dense(const Tensor& x);

}  // namespace oarlock
