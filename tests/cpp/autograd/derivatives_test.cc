#include <gtest/gtest.h>

#include "oarlock/autograd/derivatives.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/pad.h"

namespace oarlock {
namespace {

using Values = std::vector<double>;
using List = std::vector<Tensor>;

Tensor leaf(const Values& values, const Shape& shape = {-1}) {
  return to_tensor(values, shape).set_stop_gradient(false);
}

TEST(Derivatives, AJacobianTakesSubscripts) {
  const Tensor x = leaf({2, 0, 3});
  Jacobian jacobian(cumprod(x), x);
  EXPECT_EQ(jacobian.shape(), (Shape{3, 3}));
  EXPECT_EQ(jacobian[2].to_vector<double>(), (Values{0, 6, 0}));
  EXPECT_EQ((jacobian[{Slice(), 1}].to_vector<double>()), (Values{0, 2, 6}));
  EXPECT_EQ(jacobian.whole().to_vector<double>(), (Values{1, 0, 0, 0, 2, 0, 0, 6, 0}));
  EXPECT_THROW(jacobian[3], Error);
}

TEST(Derivatives, AHessianForEachSample) {
  const Tensor x = leaf({1, 2, 3, 4}, {2, 2});
  auto blocks = hessian(square(prod(x, {1})), {x}, /*batched=*/true);
  EXPECT_EQ(blocks[0][0].whole().to_vector<double>(), (Values{8, 8, 8, 2, 32, 48, 48, 18}));
  EXPECT_THROW(hessian(x, {x}), Error);
}

TEST(Derivatives, ProductsWithTheJacobian) {
  const auto function = [](const List& xs) -> List { return {cumsum(square(xs[0]))}; };
  const Tensor x = to_tensor({1.0, 2.0});
  const auto [outputs, slopes] = jvp(function, {x}, {to_tensor({1.0, 10.0})});
  EXPECT_EQ(outputs[0].to_vector<double>(), (Values{1, 5}));
  EXPECT_EQ(slopes[0].to_vector<double>(), (Values{2, 42}));
  EXPECT_EQ(vjp(function, {x}).products[0].to_vector<double>(), (Values{4, 4}));
}

TEST(Derivatives, GradcheckSaysWhereAGradientIsWrong) {
  const auto right = [](const List& xs) -> List { return {pad(tanh(xs[0]), {1}, {2}, 5)}; };
  EXPECT_EQ(gradcheck(right, {leaf({1, 2})}, {.order = 3}).failure, "");

  const auto wrong = [](const List& xs) -> List { return {xs[0] * xs[0].detach()}; };
  const GradcheckResult result = gradcheck(wrong, {leaf({0, 2})});
  EXPECT_FALSE(result);
  EXPECT_EQ(result.failure,
            "at order 1, the derivative of element [1] of output 0 with respect to element [1] of "
            "input 0 is 2 by backward, but 4 by finite differences");
}

}  // namespace
}  // namespace oarlock
