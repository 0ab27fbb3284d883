#include <gtest/gtest.h>

#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/pool.h"

namespace oarlock {
namespace {

using Floats = std::vector<float>;

Tensor counting_image() { return arange(16).astype(kFloat32).reshape({1, 1, 4, 4}); }

TEST(Conv, OptionsTakeNumbersOrLists) {
  const Tensor y =
      conv2d(counting_image(), ones({1, 1, 2, 2}), ones({1}), {.stride = 2, .padding = {1, 0}});
  EXPECT_EQ(y.shape(), (Shape{1, 1, 3, 2}));
  EXPECT_EQ(y.to_vector<float>(), (Floats{2, 6, 27, 35, 26, 30}));
}

TEST(Conv, SamePaddingKeepsTheDilation) {
  const Tensor x = to_tensor({1.F, 2.F, 3.F, 4.F}, {1, 1, 4});
  const Tensor y = conv1d(x, ones({1, 1, 2}), {}, {.dilation = 2, .same_padding = true});
  EXPECT_EQ(y.to_vector<float>(), (Floats{2, 4, 6, 3}));
}

TEST(Pool, StrideDefaultsToTheKernel) {
  const auto [values, mask] = max_pool2d_with_mask(-counting_image(), 2);
  EXPECT_EQ(values.to_vector<float>(), (Floats{0, -2, -8, -10}));
  EXPECT_EQ(mask.to_vector<int32_t>(), (std::vector<int32_t>{0, 2, 8, 10}));
  EXPECT_EQ(avg_pool2d(counting_image(), {4, 2}).to_vector<float>(), (Floats{6.5, 8.5}));
}

}  // namespace
}  // namespace oarlock
