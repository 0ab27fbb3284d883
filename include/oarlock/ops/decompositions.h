// Matrix decompositions. Each takes a matrix or a batch of them, in the last two axes, of float32,
// float64, complex64 or complex128. docs/linalg.md has their errors and the limits of gradients.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "oarlock/tensor.h"

namespace oarlock {

// The l of x = l l^H from x's lower triangle, or the u of x = u^H u from its upper one.
Tensor cholesky(const Tensor& x, bool upper = false);

struct LuFactors {
  Tensor factors;  // u, and l below its diagonal of ones.
  Tensor pivots;   // int32. Step i exchanged row i with row pivots[i] - 1.
  Tensor info;     // int32. The position of the first zero pivot, from 1, or 0.
};
LuFactors lu(const Tensor& x);

// x = p l u
struct Plu {
  Tensor p;
  Tensor l;
  Tensor u;
};
Plu lu_unpack(const Tensor& factors, const Tensor& pivots);

enum class QrMode : uint8_t { kReduced, kComplete, kROnly };
struct Qr {
  Tensor q;  // Undefined for kROnly.
  Tensor r;
};
Qr qr(const Tensor& x, QrMode mode = QrMode::kReduced);
// The first columns of the product of the reflections I - tau[i] v v^H, where v has a 1 at i, and
// below that column i of `x`.
Tensor householder_product(const Tensor& x, const Tensor& tau);
// Multiplies `y` by that product, or by its adjoint. See Python's help for a tall `x`.
Tensor ormqr(const Tensor& x, const Tensor& tau, const Tensor& y, bool left = true,
             bool transpose = false);

struct Eigensystem {
  Tensor values;
  Tensor vectors;  // Columns of length 1.
};
// Of a Hermitian matrix, from one triangle. The values are real, and ascend.
Eigensystem eigh(const Tensor& x, bool upper = false);
Tensor eigvalsh(const Tensor& x, bool upper = false);
// Of any square matrix. The results are complex.
Eigensystem eig(const Tensor& x);
Tensor eigvals(const Tensor& x);

// x = u diag(s) vh, with `s` descending.
struct Svd {
  Tensor u;
  Tensor s;
  Tensor vh;
};
Svd svd(const Tensor& x, bool full_matrices = false);
Tensor svdvals(const Tensor& x);

// x is about u diag(s) v^H.
struct LowRank {
  Tensor u;
  Tensor s;
  Tensor v;
};
// By random projection and `iterations` power steps. The rank is by default 6, or the shorter side.
LowRank svd_lowrank(const Tensor& x, std::optional<int64_t> rank = {}, int64_t iterations = 2);
LowRank pca_lowrank(const Tensor& x, std::optional<int64_t> rank = {}, bool center = true,
                    int64_t iterations = 2);

// Names the file that is tried before the system's LAPACK, unless one has been loaded already.
void set_lapack_library(std::string_view file);

}  // namespace oarlock
