// What the decompositions and solvers share.
//
// The ops are cholesky, lu, triangular_solve, solve, det, slogdet, qr, eigh, svd, eig and
// matrix_exp. All else is composed of them. `solve`, the determinants and `pseudoinverse` take the
// matrix beside what was computed from it outside the graph: the kernel reads the latter, and the
// rule differentiates by the former. Their rules so reuse one factorization at every order.
#pragma once

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/slicing.h"
#include "op/attrs/decompositions.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {

// For as_one_op(): autocast must not narrow the products inside these functions.
extern const OpDef kLinalg;

// A batch of matrices in a dtype that the decompositions serve.
void check_matrices(const Tensor& x, std::string_view op = {});
void check_square(const Tensor& x, std::string_view op = {},
                  ErrorKind kind = ErrorKind::kInvalidArgument);
// `b` holds right-hand sides for `a`: matrices of its dtype, with as many rows.
void check_right_sides(const Tensor& a, const Tensor& b, std::string_view op = {});
void check_same_dtype(const Tensor& a, const Tensor& b, std::string_view op);

Shape batch_shape(const Tensor& x);
// The batch's shape, and then `item`.
Shape batch_of(const Tensor& x, const Shape& item);
// `x` with its batch broadcast to `batch`. An item has `item_rank` axes.
Tensor with_batch(const Tensor& x, const Shape& batch, int item_rank = 2);
inline int64_t shorter_side(const Tensor& x) { return std::min(x.shape(-2), x.shape(-1)); }
double epsilon_of(DType dtype);

Tensor transposed(const Tensor& x);
inline Tensor adjoint(const Tensor& x) { return transposed(conj(x)); }
// a^H b and a b^H
inline Tensor adjoint_times(const Tensor& a, const Tensor& b) { return matmul(conj(a), b, true); }
Tensor times_adjoint(const Tensor& a, const Tensor& b);

inline Tensor first_columns(const Tensor& x, int64_t count) { return narrow(x, -1, 0, count); }
inline Tensor columns_from(const Tensor& x, int64_t first) {
  return narrow(x, -1, first, x.shape(-1) - first);
}
inline Tensor first_rows(const Tensor& x, int64_t count) { return narrow(x, -2, 0, count); }
inline Tensor rows_from(const Tensor& x, int64_t first) {
  return narrow(x, -2, first, x.shape(-2) - first);
}

// A bool matrix that is true on its diagonal.
Tensor diagonal_mask(int64_t rows, int64_t columns);
Tensor diagonal_of(const Tensor& x);
Tensor diagonal_matrix(const Tensor& values);
// The first columns of `x` below a diagonal of ones.
Tensor unit_lower(const Tensor& x, int64_t columns);
// The Hermitian matrix with the lower triangle of `x`.
Tensor hermitian_from_lower(const Tensor& x);

// The x of `a^H x = b`, and of `x a^H = b`, for a triangle `a`.
Tensor solve_adjoint_triangle(const Tensor& a, const Tensor& b, bool upper, bool unit = false);
Tensor divide_by_adjoint_triangle(const Tensor& b, const Tensor& a, bool upper);

// A square matrix, and its LU factorization from outside the graph.
struct Factored {
  Tensor matrix;
  Tensor factors;
  Tensor pivots;

  static Factored of(const Tensor& x, bool refuses_singular);
  // The x of `matrix x = b`, or of that with the transposed matrix.
  Tensor solve(const Tensor& b, bool transpose = false) const;
  Tensor solve_adjoint(const Tensor& b) const;
};

// The rows of `x` in the order that the pivots give them, or taken back from that order.
Tensor pivoted(const Tensor& x, const Tensor& pivots, bool inverted);

}  // namespace oarlock
