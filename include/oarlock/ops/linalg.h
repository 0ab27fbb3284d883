#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// NumPy's matmul: vectors are promoted, and batch axes broadcast.
Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false, bool transpose_y = false);
// [b, m, k] times [b, k, n], without broadcasting.
Tensor bmm(const Tensor& x, const Tensor& y);
// Of two vectors, or of each row of two matrices. Nothing is conjugated.
Tensor dot(const Tensor& x, const Tensor& y);
Tensor mv(const Tensor& matrix, const Tensor& vector);
// beta * input + alpha * (x @ y), for matrices x and y.
Tensor addmm(const Tensor& input, const Tensor& x, const Tensor& y, double beta = 1,
             double alpha = 1);
// The same for batches of matrices.
Tensor baddbmm(const Tensor& input, const Tensor& x, const Tensor& y, double beta = 1,
               double alpha = 1);
// The sum of conj(x) * y along `axis`, after broadcasting.
Tensor vecdot(const Tensor& x, const Tensor& y, int64_t axis = -1);
// Sums over each pair of `x_axes` and `y_axes`; the other axes of `y` follow those of `x`.
Tensor tensordot(const Tensor& x, const Tensor& y, const Dims& x_axes, const Dims& y_axes);
// Row i has the first powers of x[i]. By default the matrix is square, and the highest comes first.
Tensor vander(const Tensor& x, std::optional<int64_t> columns = {}, bool increasing = false);
// Sums over the last axes of both; the other axes of `y` follow those of `x`.
Tensor inner(const Tensor& x, const Tensor& y);
// Of the flattened operands.
Tensor outer(const Tensor& x, const Tensor& y);
Tensor kron(const Tensor& x, const Tensor& y);
// Along an axis of length 3; by default the first such.
Tensor cross(const Tensor& x, const Tensor& y, std::optional<int64_t> axis = {});
// x @ weight + bias, with `weight` of shape [in, out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
// Einstein summation, such as "ij,jk->ik". As in Paddle, labels ignore case.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace oarlock
