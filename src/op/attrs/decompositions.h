// The attributes of the matrix decompositions and solvers.
#pragma once

#include <cstdint>

namespace oarlock {

// For cholesky and its gradient.
struct CholeskyAttrs {
  int64_t upper;
};

struct LuAttrs {
  int64_t refuses_singular;
};

struct PermutationAttrs {
  int64_t rows;
  int64_t inverted;
};

// For triangular_solve, and for solve, which reads only `transposed`. Nothing is conjugated.
struct SolveAttrs {
  int64_t transposed = 0;
  int64_t upper = 0;
  int64_t unit_diagonal = 0;
};

// Batches of real matrices with no longer side have kernels that run across the batch.
inline constexpr int64_t kLongestTinySide = 16;

// For solve_matrix_grad. Its result is zero but on these diagonals; the main one is 0.
struct BandAttrs {
  int64_t lowest;
  int64_t highest;
};

// How many orthonormal vectors a decomposition gives.
enum class Vectors : int64_t { kNone, kReduced, kComplete };

// For qr, svd, eig and eigh. Only eigh reads `upper`.
struct VectorsAttrs {
  Vectors vectors;
  int64_t upper = 0;
};

struct WeightsAttrs {
  int64_t are_counts;
};

}  // namespace oarlock
