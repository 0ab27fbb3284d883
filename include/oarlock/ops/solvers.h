// Linear systems, and functions of whole matrices. Operands are as in decompositions.h, and the
// axes of two batches broadcast.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// The x of `a x = b`, or of `x a = b`. A singular `a` is an error. On the left, `b` holds vectors
// if it has one axis, or the shape of `a` without its last axis.
Tensor solve(const Tensor& a, const Tensor& b, bool left = true);
Tensor inverse(const Tensor& x);
// The next three do not look for a zero on the diagonal, which gives infinities.
Tensor triangular_solve(const Tensor& a, const Tensor& b, bool upper = true, bool transpose = false,
                        bool unitriangular = false);
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper = false);
enum class Transposition : uint8_t { kNone, kTranspose, kAdjoint };
Tensor lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots,
                Transposition transposition = Transposition::kNone);
// The inverse of the matrix that has this Cholesky factor.
Tensor cholesky_inverse(const Tensor& factor, bool upper = false);

Tensor det(const Tensor& x);
struct SignedLogarithm {
  Tensor sign;
  Tensor logabsdet;
};
SignedLogarithm slogdet(const Tensor& x);

// Singular values up to `rcond` times the largest count as zero.
Tensor pinv(const Tensor& x, const Operand& rcond = 1e-15, bool hermitian = false);
// How many singular values are above both `atol` and `rtol` times the largest. By default `rtol` is
// the longer side times the dtype's epsilon, or zero beside a positive `atol`.
Tensor matrix_rank(const Tensor& x, bool hermitian = false, const std::optional<Operand>& atol = {},
                   const std::optional<Operand>& rtol = {});

// LAPACK's names. kGels uses QR and assumes full rank; the others use the SVD.
enum class LstsqDriver : uint8_t { kGels, kGelsy, kGelsd, kGelss };
// What a driver does not give has the shape [0].
struct LeastSquares {
  Tensor solution;
  Tensor residuals;        // Not from kGelsy, and only if every matrix is tall and of full rank.
  Tensor rank;             // Not from kGels.
  Tensor singular_values;  // From kGelsd and kGelss.
};
LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond = {},
                   LstsqDriver driver = LstsqDriver::kGelsy);

Tensor matrix_power(const Tensor& x, int64_t exponent);
Tensor matrix_exp(const Tensor& x);
// The product of matrices, in the cheapest order. The first and the last may be vectors.
Tensor multi_dot(const std::vector<Tensor>& factors);

// kOne is the largest column sum, kTwo the largest singular value, and kInfinity the largest row
// sum. Their negatives are the smallest.
enum class MatrixNorm : uint8_t {
  kFrobenius,
  kNuclear,
  kOne,
  kMinusOne,
  kTwo,
  kMinusTwo,
  kInfinity,
  kMinusInfinity,
};
Tensor matrix_norm(const Tensor& x, MatrixNorm kind = MatrixNorm::kFrobenius,
                   const Dims& axes = {-2, -1}, bool keepdim = false);
// The p-norm of the elements along any number of axes.
Tensor vector_norm(const Tensor& x, double p = 2, const Dims& axes = {}, bool keepdim = false);
Tensor cond(const Tensor& x, MatrixNorm kind = MatrixNorm::kTwo);

// Of variables that are rows, or else columns. `fweights` counts the repeats of each observation,
// and `aweights` says how reliable it is.
Tensor cov(const Tensor& x, bool rowvar = true, bool unbiased = true, const Tensor& fweights = {},
           const Tensor& aweights = {});
Tensor corrcoef(const Tensor& x, bool rowvar = true);

}  // namespace oarlock
