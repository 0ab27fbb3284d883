#include <gtest/gtest.h>

#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/device.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/operators.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

TEST(Autograd, ThreadsAccumulateIntoOneLeaf) {
  constexpr int kThreads = 4;
  constexpr int kPasses = 500;
  const Tensor w = ones({100}).set_stop_gradient(false);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back([&] {
        for (int pass = 0; pass < kPasses; ++pass) (w * 2 + w).sum().backward();
      });
    }
  }
  EXPECT_EQ(w.grad().to_vector<float>(), std::vector<float>(100, 3 * kThreads * kPasses));
}

TEST(Autograd, ADeepGraphNeedsNoDeepStack) {
  const Tensor x = ones({}).set_stop_gradient(false);
  Tensor y = x;
  for (int i = 0; i < 300000; ++i) y = y + 1;
  y.backward({}, /*retain_graph=*/true);
  y = Tensor();
  EXPECT_EQ(x.grad().item(), 1);
}

TEST(Autograd, ARecordedGradientDoesNotKeepItsLeafAlive) {
  const int64_t before = memory_stats().allocated_bytes;
  {
    const Tensor x = ones({1000}).set_stop_gradient(false);
    backward({exp(x).sum()}, {.create_graph = true});
    EXPECT_FALSE(x.grad().stop_gradient());
  }
  EXPECT_EQ(memory_stats().allocated_bytes, before);
}

TEST(Autograd, NoGradEndsWithItsScope) {
  const Tensor x = ones({}).set_stop_gradient(false);
  {
    const NoGrad no_grad;
    EXPECT_TRUE((x * 2).stop_gradient());
  }
  EXPECT_FALSE((x * 2).stop_gradient());
}

}  // namespace
}  // namespace oarlock
