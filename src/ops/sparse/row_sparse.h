// What gradient rules, accumulation and optimizers need of row-sparse tensors. None of it is
// recorded for backward, and all of it can be traced.
#pragma once

#include "core/row_block.h"
#include "oarlock/row_sparse.h"

namespace oarlock {

// As selected_rows, for int64 indices that are known to fit.
Tensor copy_to_row_sparse(const Tensor& rows, const Tensor& values, int64_t height);

// The merged sum of two row-sparse tensors of one shape and dtype.
Tensor add_row_sparse(const Tensor& x, const Tensor& y);
// Adds row-sparse `x` to a dense tensor, in place.
void add_rows_into(const Tensor& dense, const Tensor& x);
// The rows of to_dense(x) at the indices of `x`: every repeat of an index gets their sum.
Tensor listed_totals(const Tensor& x);

// The rows of a dense tensor at the indices of row-sparse `x`.
Tensor read_listed_rows(const Tensor& dense, const Tensor& x);

}  // namespace oarlock
