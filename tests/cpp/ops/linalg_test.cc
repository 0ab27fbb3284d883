#include <gtest/gtest.h>

#include "oarlock/autograd.h"
#include "oarlock/error.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/solvers.h"

namespace oarlock {
namespace {

Tensor definite() { return to_tensor<double>({4, 1, 0, 1, 5, 2, 0, 2, 6}, {3, 3}); }
double distance(const Tensor& a, const Tensor& b) { return abs(a - b).max().item<double>(); }

TEST(Linalg, SolversAgree) {
  const Tensor a = definite();
  const Tensor b = to_tensor<double>({1, 2, 3}, {3, 1});
  const Tensor x = solve(a, b);
  EXPECT_LT(distance(matmul(a, x), b), 1e-14);
  EXPECT_LT(distance(cholesky_solve(b, cholesky(a)), x), 1e-14);
  const auto [factors, pivots, info] = lu(a);
  EXPECT_LT(distance(lu_solve(b, factors, pivots), x), 1e-14);
  EXPECT_LT(distance(lstsq(a, b).solution, x), 1e-14);
}

TEST(Linalg, DecompositionsFindLapackWithoutPython) {
  const Tensor a = definite();
  const auto [u, s, vh] = svd(a);
  EXPECT_LT(distance(matmul(u * s, vh), a), 1e-13);
  const auto [w, v] = eigh(a);
  EXPECT_LT(distance(matmul(a, v), v * w), 1e-13);
  const auto [q, r] = qr(a);
  EXPECT_LT(distance(matmul(q, r), a), 1e-13);
}

TEST(Linalg, TheGradientOfTheLogDeterminantIsTheInverse) {
  const Tensor a = definite();
  a.set_stop_gradient(false);
  slogdet(a).logabsdet.backward();
  EXPECT_LT(distance(a.grad(), inverse(a)), 1e-15);
}

TEST(Linalg, BadMatricesThrow) {
  EXPECT_THROW(inverse(definite() * 0), Error);
  EXPECT_THROW(cholesky(definite() * -1), Error);
}

}  // namespace
}  // namespace oarlock
