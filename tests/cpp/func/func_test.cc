#include "oarlock/func.h"

#include <gtest/gtest.h>

#include <cmath>

#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/operators.h"

namespace oarlock {
namespace {

Tensor cubes(const Tensor& x) { return x.pow(3).sum(); }
Tensor points() { return to_tensor<double>({1, 2, 3, 4}, {2, 2}); }
using Values = std::vector<double>;

TEST(Func, TransformsCompose) {
  EXPECT_EQ(func::vmap(func::grad(cubes))(points()).to_vector<double>(), (Values{3, 12, 27, 48}));
  EXPECT_EQ(func::vmap(func::laplacian(cubes))(points()).to_vector<double>(), (Values{18, 42}));
  EXPECT_EQ(func::hessian(cubes)(points()[0]).to_vector<double>(), (Values{6, 0, 0, 12}));
}

TEST(Func, BackwardPassesThroughForwardModeAndVmap) {
  const Tensor x = points().set_stop_gradient(false);
  func::vmap(func::jacfwd(cubes), {.chunk_size = 1})(x).sum().backward();
  EXPECT_EQ(x.grad().to_vector<double>(), (Values{6, 12, 18, 24}));
}

TEST(Func, AnErrorLeavesNoModeBehind) {
  const auto reads = [](const Tensor& x) { return x * x.sum().item(); };
  EXPECT_THROW(func::vmap(reads)(points()), Error);
  EXPECT_THROW(func::laplacian(reads)(points()), Error);
  EXPECT_EQ(reads(points()).sum().item(), 100);
}

}  // namespace
}  // namespace oarlock
