// Factorizations and solves of one matrix, in place. Each halves its problem recursively, so that
// nearly all the work is in gemm(). No result depends on the number of threads.
#pragma once

#include "backends/cpu/linalg/matrix.h"

namespace oarlock::cpu {

// Only that triangle of `matrix` is read.
template <class T>
struct Triangle {
  MatrixView<T> matrix;
  bool upper;
  bool unit_diagonal = false;

  Triangle transposed_if(bool condition) const {
    return condition ? Triangle{matrix.transposed(), !upper, unit_diagonal} : *this;
  }
  // The part that starts at element (i, i).
  Triangle from(int64_t i) const { return {matrix.from(i, i), upper, unit_diagonal}; }
};

// T is a type of kLinalgDTypes. Every side is at least 1.
template <class T>
struct Blocked {
  // Overwrites b[n, k] with the x of `a x = b`.
  static void solve_triangular(const Triangle<T>& a, int64_t n, Matrix<T> b, int64_t k);

  // Reads the upper triangle, and leaves the factor there and its adjoint in the lower one. The
  // first pivot that is not positive stays on the diagonal.
  static void cholesky(Matrix<T> a, int64_t n);
  // Turns half the gradient of the upper factor into the Hermitian gradient of the matrix.
  static void cholesky_grad(MatrixView<T> factor, Matrix<T> gradient, int64_t n);

  // With partial pivoting. Pivots count from 1, as LAPACK's do.
  static void lu(Matrix<T> a, int64_t m, int64_t n, int32_t* pivots);
  // As solve_triangular(), for the square matrix that lu() factored, or its transpose.
  static void solve_lu(MatrixView<T> factors, const int32_t* pivots, bool transposed, int64_t n,
                       Matrix<T> b, int64_t k);
};

}  // namespace oarlock::cpu
