// Copies of a tensor with some elements replaced, or combined with others. Every index is checked;
// negative ones count from the end. Of several writes to one element, the last wins.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

enum class ScatterReduce : uint8_t { kAssign, kAdd, kMultiply, kMean, kMax, kMin };

struct PutOptions {
  ScatterReduce reduce = ScatterReduce::kAssign;
  bool include_self = true;  // Whether an element that is reached counts among its own terms.
  // The indices broadcast to `x`, and the values to them. Otherwise the indices cover a corner of
  // each.
  bool broadcast = true;
};

// Writes where take_along_axis would read.
Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values, int64_t axis,
                      const PutOptions& options = {});

// x[indices] = value, or += with `accumulate`, where repeats add up.
Tensor index_put(const Tensor& x, const std::vector<Tensor>& indices, const Tensor& value,
                 bool accumulate = false);
Tensor index_put_(const Tensor& x, const std::vector<Tensor>& indices, const Tensor& value,
                  bool accumulate = false);
// The slices at `index` become one number.
Tensor index_fill(const Tensor& x, const Tensor& index, int64_t axis, const Operand& value);
// Where `mask` holds, the elements of `value`, one after another.
Tensor masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& value);
// scatter_nd_add into zeros.
Tensor scatter_nd(const Tensor& index, const Tensor& updates, const Shape& shape);

// These replace what x[index], strided_slice and diagonal would view.
Tensor select_scatter(const Tensor& x, const Tensor& values, int64_t axis, int64_t index);
Tensor slice_scatter(const Tensor& x, const Tensor& value, const Dims& axes, const Dims& starts,
                     const Dims& ends, const Dims& steps);
Tensor diagonal_scatter(const Tensor& x, const Tensor& y, int64_t offset = 0,
                        int64_t first_axis = 0, int64_t second_axis = 1);
// Square matrices of zeros, with the last axis of `x` on a diagonal.
Tensor diag_embed(const Tensor& x, int64_t offset = 0, int64_t first_axis = -2,
                  int64_t second_axis = -1);
// Sets the main diagonal, moved along the last axis by `offset`. With `wrap`, that of a tall matrix
// starts again after one row is left out.
Tensor fill_diagonal_(const Tensor& x, const Scalar& value, int64_t offset = 0, bool wrap = false);

}  // namespace oarlock
