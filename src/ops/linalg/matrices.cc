#include "ops/linalg/matrices.h"

#include <cfloat>

#include "oarlock/ops/indexing.h"
#include "oarlock/ops/shape/transpose.h"

namespace oarlock {

const OpDef kLinalg = composite("linalg", {AmpClass::kFloat32});

void check_matrices(const Tensor& x, std::string_view op) {
  check(x.ndim() >= 2, op, "the shape {} is not that of a matrix, or a batch of them", x.shape());
  if (!is_inexact(x.dtype()) || is_half(x.dtype())) {
    fail(ErrorKind::kNotFound, op,
         "there is no kernel for {}, only for float32, float64, complex64 and complex128",
         x.dtype());
  }
}

void check_square(const Tensor& x, std::string_view op, ErrorKind kind) {
  if (x.ndim() < 2 || x.shape(-2) != x.shape(-1)) {
    fail(kind, op, "the shape {} is not that of a square matrix, or a batch of them", x.shape());
  }
  check_matrices(x, op);
}

void check_right_sides(const Tensor& a, const Tensor& b, std::string_view op) {
  check(b.ndim() >= 2 && b.shape(-2) == a.shape(-2), op,
        "matrices of shape {} need right-hand sides of shape [..., {}, k], not {}", a.shape(),
        a.shape(-2), b.shape());
  check_same_dtype(a, b, op);
}

void check_same_dtype(const Tensor& a, const Tensor& b, std::string_view op) {
  check(a.dtype() == b.dtype(), op, "operands must have the same dtype, but have {} and {}",
        a.dtype(), b.dtype());
}

Shape batch_shape(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape batch_of(const Tensor& x, const Shape& item) {
  Shape shape = batch_shape(x);
  shape.append(item.begin(), item.end());
  return shape;
}

Tensor with_batch(const Tensor& x, const Shape& batch, int item_rank) {
  Shape shape = batch;
  shape.append(x.shape().end() - item_rank, x.shape().end());
  return shape == x.shape() ? x : x.expand(shape);
}

double epsilon_of(DType dtype) { return real_dtype(dtype) == kFloat32 ? FLT_EPSILON : DBL_EPSILON; }

Tensor transposed(const Tensor& x) { return swapaxes(x, -2, -1); }

Tensor times_adjoint(const Tensor& a, const Tensor& b) {
  // An outer product is element-wise, so a static function can fuse it with what follows.
  if (a.shape(-1) == 1) return a * adjoint(b);
  return matmul(a, conj(b), false, true);
}

Tensor diagonal_mask(int64_t rows, int64_t columns) {
  return arange(rows).unsqueeze(1) == arange(columns);
}

Tensor diagonal_of(const Tensor& x) { return diagonal(x, 0, -2, -1); }

Tensor diagonal_matrix(const Tensor& values) {
  return where(diagonal_mask(values.shape(-1), values.shape(-1)), values.unsqueeze(-2), 0);
}

Tensor unit_lower(const Tensor& x, int64_t columns) {
  return where(diagonal_mask(x.shape(-2), columns), 1, tril(first_columns(x, columns)));
}

Tensor hermitian_from_lower(const Tensor& x) {
  const Tensor below = tril(x, -1);
  return where(diagonal_mask(x.shape(-1), x.shape(-1)), real(x).astype(x.dtype()),
               below + adjoint(below));
}

}  // namespace oarlock
