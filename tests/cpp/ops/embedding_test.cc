// What a simulation code needs: shared memory, compound assignment, and plain C++ types.
#include <gtest/gtest.h>

#include <array>
#include <span>
#include <sstream>

#include "oarlock/autograd.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/operators.h"

namespace oarlock {
namespace {

using Values = std::vector<double>;

TEST(Embedding, BlobsShareMemoryBothWays) {
  Values field = {1, 2, 3, 4, 5, 6};
  const Tensor x = from_blob(field.data(), {2, 3});
  x[1] *= 10;
  field[0] = 7;
  EXPECT_EQ(field[4], 50);
  EXPECT_EQ(x.sum(0).to_vector<double>(), (Values{47, 52, 63}));
  EXPECT_EQ(x.data<double>(), field.data());
  EXPECT_EQ(from_blob(field.data(), {2, 3}, {1, 2})[1].to_vector<double>(), (Values{2, 40, 60}));
  EXPECT_EQ(from_blob(&field[2], {3}, {-1}).to_vector<double>(), (Values{3, 2, 7}));
}

TEST(Embedding, ABlobsGradientUsesTheValuesOfTheForwardPass) {
  Values field = {3};
  const Tensor x = from_blob(field.data(), {1}).set_stop_gradient(false);
  const Tensor y = x.square();
  field[0] = 100;
  EXPECT_EQ(grad(y, x).item(), 6);
}

TEST(Embedding, TheDeleterRunsAfterTheLastView) {
  std::array<float, 4> memory = {};
  int calls = 0;
  const auto deleter = [&](const float* data) { calls += data == memory.data() ? 1 : 100; };
  EXPECT_THROW(from_blob(memory.data(), {2, 2}, {1}, deleter), Error);
  EXPECT_THROW(from_blob(static_cast<float*>(nullptr), {2}), Error);
  EXPECT_THROW(from_blob(memory.data(), {3, 3}, {INT64_MAX, 1}), Error);
  Tensor view = from_blob(memory.data(), {4}, deleter).reshape({2, 2});
  EXPECT_EQ(calls, 0);
  view = Tensor();
  EXPECT_EQ(calls, 1);
}

TEST(Embedding, DataRefusesWhatAPointerWouldMisread) {
  const Tensor x = zeros({2, 3}, kFloat64);
  x.data<double>()[4] = 5;
  EXPECT_EQ((x[{1, 1}].item()), 5);
  EXPECT_THROW(x.data<float>(), Error);
  EXPECT_THROW(x.t().data<double>(), Error);
  EXPECT_EQ((x.t() + 1).data<const double>()[3], 6);
}

TEST(Embedding, CompoundAssignmentReachesIndexedElements) {
  const Tensor x = to_tensor<double>({1, 2, 3});
  x += 1;
  x[x > 2] *= 10;
  x[0] -= 1;
  x /= 2;
  EXPECT_EQ(x.to_vector<double>(), (Values{0.5, 15, 20}));
}

TEST(Embedding, ShapesComeFromContainersAndPrint) {
  const std::vector<size_t> sizes = {2, 3};
  const std::array<int, 2> turned = {3, 2};
  const Tensor x = ones(sizes).reshape(std::span(turned));
  std::ostringstream text;
  text << x.shape() << ' ' << x.dtype();
  EXPECT_EQ(text.str(), "[3, 2] float32");
  EXPECT_EQ(x.sum(-1).shape(), Shape{3});
  EXPECT_EQ(x.sum({}).ndim(), 0);
}

template <class A, class B>
constexpr bool kMultiply = requires(A a, B b) {
  operator*(a, b);
};
static_assert(!kMultiply<int, std::complex<double>> && kMultiply<Tensor, std::complex<double>>);

TEST(Embedding, LayersTakeFunctionsAndChangeTheirDtype) {
  nn::Sequential net(nn::Linear(2, 2), [](const Tensor& x) { return x * 0 + 3; });
  net(ones({2})).sum().backward();
  net.to(kFloat64);
  const Tensor y = net(ones({2}, kFloat64));
  EXPECT_EQ(y.to_vector<double>(), (Values{3, 3}));
  y.sum().backward();
  EXPECT_EQ(net.parameters()[0].grad().dtype(), kFloat64);
  EXPECT_THROW(net.to(kInt32), Error);
}

}  // namespace
}  // namespace oarlock
