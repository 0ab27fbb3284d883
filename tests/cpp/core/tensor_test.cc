#include <gtest/gtest.h>

#include <sstream>
#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/operators.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

TEST(Tensor, ComputesWithOperatorsAndNumbers) {
  const Tensor x = to_tensor({1.0F, 2.0F, 3.0F, 4.0F}, {2, 2});
  EXPECT_EQ((2 * x - 1).to_vector<float>(), (Floats{1, 3, 5, 7}));
  EXPECT_EQ((x > 2).sum().item<int64_t>(), 2);
  EXPECT_EQ(x.mean({0}).to_vector<float>(), (Floats{2, 3}));
}

TEST(Tensor, ViewsShareMemoryAndVersion) {
  const Tensor x = arange(6.0).reshape({2, 3});
  const Tensor column = x[{kEllipsis, 1}];
  column.add_(10);
  x.set({0, Slice({}, {}, -2)}, to_tensor({-1.0F, -2.0F}));
  EXPECT_EQ(x.to_vector<float>(), (Floats{-2, 11, -1, 3, 14, 5}));
  EXPECT_EQ(column.inplace_version(), 2);
}

TEST(Tensor, AssignmentToASubscriptWrites) {
  const Tensor a = zeros({5});
  a[Slice(1, 3)] = to_tensor({1.0F, 2.0F});
  a[0] = 7.0;
  a[4] = a[2];
  EXPECT_EQ(a.to_vector<float>(), (Floats{7, 1, 2, 0, 2}));
  a[a == 2] = -1;
  a[arange(2)] = a[Slice(3, {})];
  EXPECT_EQ(a.to_vector<float>(), (Floats{0, -1, -1, 0, -1}));
  const Tensor m = zeros({2, 2});
  m[1][0] = 3;
  m[{0, Slice()}] = 4;
  EXPECT_EQ(m.to_vector<float>(), (Floats{4, 4, 3, 0}));
}

TEST(Tensor, AssignmentToASubscriptPassesGradients) {
  const Tensor x = ones({2}).set_stop_gradient(false);
  const Tensor a = zeros({3});
  a[Slice(1, 3)] = x * 2;
  a.sum().backward();
  EXPECT_EQ(x.grad().to_vector<float>(), (Floats{2, 2}));
}

TEST(Tensor, AssignmentToANameChangesOnlyTheHandle) {
  const Tensor a = zeros({2});
  auto first = a[0];
  first = first + 1;
  first = a[1];
  EXPECT_EQ(a.to_vector<float>(), (Floats{0, 0}));
  static_assert(!std::is_assignable_v<Tensor, Tensor>, "x.grad() = y would do nothing");
}

TEST(Tensor, WriteThroughAReshapeReachesAChannelsLastResult) {
  const Tensor y = -ones({1, 2, 2, 2}).transpose({0, 3, 1, 2});
  ASSERT_FALSE(y.is_contiguous());
  y.flatten()[1] = 5;
  EXPECT_EQ(y.to_vector<float>(), (Floats{-1, 5, -1, -1, -1, -1, -1, -1}));
}

TEST(Tensor, ThreadsReshapeAndDropOneResult) {
  const Tensor y = -arange(24.0).reshape({2, 3, 4}).transpose({2, 0, 1});
  const Floats values = y.to_vector<float>();
  const auto read = [&] {
    for (int i = 0; i < 200; ++i) {
      EXPECT_EQ(y.detach()[Slice()].flatten().to_vector<float>(), values);
    }
  };
  const std::jthread other(read);
  read();
}

TEST(Tensor, Prints) {
  std::ostringstream text;
  text << arange(4).reshape({2, 2});
  EXPECT_EQ(text.str(), "Tensor(shape=[2, 2], dtype=int64, [[0, 1], [2, 3]])");
}

TEST(Tensor, ErrorsNameTheOpAndTheValues) {
  try {
    ones({2, 3}) + ones({4});
    FAIL() << "the shapes were accepted";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "(InvalidArgument) add: the shapes [2, 3] and [4] do not broadcast");
  }
  EXPECT_THROW(tanh(Tensor()), Error);
}

}  // namespace
}  // namespace oarlock
