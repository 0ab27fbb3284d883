// More ways to cut tensors apart and to join them, by NumPy's names.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// Copies of `count` parts, of which the first may be longer by one.
std::vector<Tensor> tensor_split(const Tensor& x, int64_t count, int64_t axis = 0);
// The views x[:cuts[0]], x[cuts[0]:cuts[1]], ... x[cuts.back():].
std::vector<Tensor> tensor_split_at(const Tensor& x, const Dims& cuts, int64_t axis = 0);
// A copy of the box that starts at `offsets`. A size of -1 reaches to the end of its axis.
Tensor crop(const Tensor& x, const Dims& shape, const Dims& offsets = {});

// Joins along axis 1, with vectors as columns.
Tensor column_stack(const std::vector<Tensor>& tensors);
// Joins along axis 2, with vectors as [1, N, 1] and matrices as [M, N, 1].
Tensor dstack(const std::vector<Tensor>& tensors);
// The matrices from corner to corner among zeros, with vectors as rows.
Tensor block_diag(const std::vector<Tensor>& blocks);

// A view with `axis` replaced by axes of the given sizes, one of which may be -1.
Tensor unflatten(const Tensor& x, int64_t axis, const Shape& sizes);

}  // namespace oarlock
