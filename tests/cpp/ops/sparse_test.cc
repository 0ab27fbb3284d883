#include "oarlock/sparse.h"

#include <gtest/gtest.h>

#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/operators.h"

namespace oarlock {
namespace {

using sparse::SparseTensor;
using Numbers = std::vector<double>;

TEST(SparseTensor, GradientsReachTheValues) {
  const Tensor values = to_tensor({1.0, 2.0, 3.0}).set_stop_gradient(false);
  const auto a = SparseTensor::coo(to_tensor({1, 0, 1, 2, 1, 2}, {2, 3}), values);
  const auto squares = map_values(a.to_csr(), [](const Tensor& x) { return x * x; });
  EXPECT_EQ(squares.crows().to_vector<double>(), (Numbers{0, 1, 2}));
  const Tensor y = matmul(squares, to_tensor({1.0, 10.0, 100.0}));
  EXPECT_EQ(y.to_vector<double>(), (Numbers{40, 1600}));
  y.sum().backward();
  EXPECT_EQ(values.grad().to_vector<double>(), (Numbers{800, 40, 800}));
  EXPECT_THROW(map_values(a, [](const Tensor& x) { return x.sum(); }), Error);
  EXPECT_THROW(SparseTensor::coo(a.indices(), values, Shape{2, 2}), Error);
}

}  // namespace
}  // namespace oarlock
