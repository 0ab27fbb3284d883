#include <gtest/gtest.h>

#include <sstream>
#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/jit.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/optim.h"

namespace oarlock {
namespace {

using Tensors = std::vector<Tensor>;

std::vector<float> train(const std::optional<jit::Options>& options, jit::Report* report) {
  seed(1);
  nn::Sequential net(nn::Linear(3, 8), nn::Tanh(), nn::Dropout(0.25), nn::Linear(8, 2));
  optim::AdamW adam(net.parameters(), {.clip_norm = 0.5});
  const auto step = [&](const Tensors& batch) {
    const Tensor loss = cross_entropy(net(batch[0]), batch[1]);
    loss.backward();
    adam.step();
    adam.clear_grad();
    return Tensors{loss};
  };
  const jit::StaticFunction compiled(step, options.value_or(jit::Options{}));
  std::vector<float> losses;
  for (int i = 0; i < 16; ++i) {
    adam.set_lr(0.1 / (i + 1));
    if (i == 8) net.eval();
    const Tensors batch = {randn({5, 3}), randint(0, 2, {5})};
    losses.push_back((options ? compiled(batch) : step(batch))[0].item<float>());
  }
  *report = compiled.explain();
  return losses;
}

TEST(StaticFunction, AWholeStepEqualsEager) {
  jit::Report report;
  const std::vector<float> eager = train(std::nullopt, &report);
  EXPECT_EQ(train(jit::Options{}, &report), eager);
  EXPECT_EQ(report.replays, 14);
  EXPECT_EQ(train(jit::Options{.full_graph = true}, &report), eager);
  EXPECT_GT(report.skips, 4);
  EXPECT_NE((std::ostringstream() << report).str().find("adam_update"), std::string::npos);
}

TEST(StaticFunction, ThreadsShareItsProgramsAndItsLeaves) {
  constexpr int kThreads = 4;
  constexpr int kCalls = 300;
  for (const bool full_graph : {false, true}) {
    const Tensor w = ones({100}).set_stop_gradient(false);
    const auto loss = jit::to_static(
        [&](const Tensors& x) { return Tensors{(x[0] * w + w).sum()}; }, {full_graph});
    const auto step = jit::to_static(
        [&](const Tensors& x) {
          loss(x)[0].backward();
          return Tensors{};
        },
        {full_graph});
    {
      std::vector<std::jthread> threads;
      threads.reserve(kThreads);
      for (int i = 0; i < kThreads; ++i) {
        threads.emplace_back([&] {
          for (int call = 0; call < kCalls; ++call) {
            loss({ones({100})})[0].backward();
            step({ones({100})});
          }
        });
      }
    }
    EXPECT_EQ(w.grad().to_vector<float>(), std::vector<float>(100, 4 * kThreads * kCalls));
  }
}

TEST(StaticFunction, NotToStaticEndsAProgram) {
  const auto function = jit::to_static([](const Tensors& x) {
    Tensor y = x[0] + 1;
    {
      const jit::NotToStatic eager;
      y = y * 3;
    }
    return Tensors{y - 1};
  });
  EXPECT_EQ(function({ones({})})[0].item(), 5);
  EXPECT_EQ(function.explain().ops, 2);
  EXPECT_EQ(function.explain().breaks.size(), 1);
}

}  // namespace
}  // namespace oarlock
