#include <gtest/gtest.h>

#include <sstream>

#include "oarlock/oarlock.h"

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
