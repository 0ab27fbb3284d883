// Hooks, custom functions and recomputation, through the public headers.
#include <gtest/gtest.h>

#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/autograd/custom_function.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/autograd/saved_tensors.h"
#include "oarlock/device.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

Tensor leaf(double value) { return full({}, value, kFloat64).set_stop_gradient(false); }

struct ScaledCube : CustomFunction {
  explicit ScaledCube(double scale) : scale(scale) {}

  std::vector<Tensor> forward(const std::vector<Tensor>& x, ForwardContext& context) override {
    context.saved = x;
    return {x[0] * x[0] * x[0] * scale};
  }
  std::vector<Tensor> backward(const BackwardContext& context) override {
    return {context.grads[0] * context.saved[0] * context.saved[0] * (3 * scale)};
  }

  double scale;
};

struct WrongShape : ScaledCube {
  using ScaledCube::ScaledCube;
  std::vector<Tensor> backward(const BackwardContext& /*context*/) override { return {ones({2})}; }
};

TEST(UserRules, ACustomFunctionHasHigherOrders) {
  const Tensor x = leaf(2);
  Tensor y = call<ScaledCube>({x}, 10)[0];
  for (const double expected : {120, 120, 60}) {
    y = grad({y}, {x}, {.create_graph = true})[0];
    EXPECT_EQ(y.item<double>(), expected);
  }
}

struct NestedCube : ScaledCube {
  using ScaledCube::ScaledCube;
  std::vector<Tensor> backward(const BackwardContext& context) override {
    const Tensor& x = context.saved[0];
    return {context.grads[0] * call<ScaledCube>({x}, 3 * scale)[0] / x};
  }
};

TEST(UserRules, ASavedLeafIsFreedThoughItsGradientHasAGraph) {
  const auto cube = [](const std::vector<Tensor>& x) { return std::vector{x[0] * x[0] * x[0]}; };
  const int64_t before = memory_stats().allocated_bytes;
  for (int form = 0; form < 3; ++form) {
    const Tensor x = ones({1000}, kFloat64).set_stop_gradient(false);
    const Tensor y = form == 0   ? call<ScaledCube>({x}, 1)[0]
                     : form == 1 ? call<NestedCube>({x}, 1)[0]
                                 : recompute(cube, {x})[0];
    backward({y * y}, {.create_graph = true});
    EXPECT_EQ(mean(grad({x.grad()}, {x})[0]).item<double>(), 30);
  }
  EXPECT_EQ(memory_stats().allocated_bytes, before);
}

struct KeptSlope : CustomFunction {
  std::vector<Tensor> forward(const std::vector<Tensor>& x, ForwardContext& /*context*/) override {
    slope = 3 * x[0] * x[0];
    return {x[0] * x[0] * x[0]};
  }
  std::vector<Tensor> backward(const BackwardContext& context) override {
    return {context.grads[0] * slope};
  }

  Tensor slope;
};

struct KeptNumber : CustomFunction {
  std::vector<Tensor> forward(const std::vector<Tensor>& x, ForwardContext& /*context*/) override {
    value = x[0].item<double>();
    return {x[0] * x[0] * x[0]};
  }
  std::vector<Tensor> backward(const BackwardContext& context) override {
    return {context.grads[0] * (3 * value * value)};
  }

  double value = 0;
};

TEST(UserRules, WhatForwardComputedServesTheFirstOrderOnly) {
  const Tensor x = leaf(2);
  for (const Tensor& y : {call<KeptSlope>({x})[0], call<KeptNumber>({x})[0]}) {
    const Tensor slope = grad({y + x * x}, {x}, {.create_graph = true})[0];
    EXPECT_EQ(slope.item<double>(), 16);
    EXPECT_THROW(grad({slope}, {x}), Error);
  }
}

TEST(UserRules, RecomputeRefusesAChangedNumber) {
  double scale = 2;
  const auto block = [&](const std::vector<Tensor>& x) { return std::vector{tanh(x[0] * scale)}; };
  const Tensor y = recompute(block, {leaf(0.5)})[0];
  scale = 3;
  EXPECT_THROW(y.backward(), Error);
}

TEST(UserRules, AGradientOfTheWrongShapeNamesItsFunction) {
  try {
    call<WrongShape>({leaf(2)}, 1)[0].backward();
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("WrongShape: backward returned"), std::string::npos);
  }
}

TEST(UserRules, HooksRunInOrder) {
  const Tensor x = leaf(2);
  const Tensor y = x * x;
  std::vector<double> seen;
  register_hook(y, [](const Tensor& gradient) { return gradient * 10; });
  register_hook(y, [](const Tensor& gradient) { return gradient * 0; }).remove();
  retain_grads(y);
  add_final_hook([&] { seen.push_back(y.grad().item<double>()); });
  register_reduce_hook(x, [&] { seen.push_back(x.grad().item<double>()); });
  y.backward();
  EXPECT_EQ(seen, (std::vector<double>{40, 10}));
}

TEST(UserRules, SavedTensorsGoThroughTheHooks) {
  const Tensor x = leaf(0);
  Tensor y;
  {
    const SavedTensorHooks hooks([](const Tensor& saved) -> UnpackTensor {
      return [value = saved.item<double>()] { return full({}, value * 7, kFloat64); };
    });
    y = exp(x);
  }
  y.backward();
  EXPECT_EQ(x.grad().item<double>(), 7);
}

TEST(UserRules, ThreadsShareARecomputedGraphWithRandomDraws) {
  constexpr int kThreads = 4;
  constexpr int kPasses = 200;
  const Tensor x = ones({64}).set_stop_gradient(false);
  std::atomic<int> reduced = 0;
  register_reduce_hook(x, [&] { ++reduced; });
  const auto block = [](const std::vector<Tensor>& inputs) {
    return std::vector{inputs[0] * floor(rand({64}) * 8)};
  };
  const Tensor y = recompute(block, {x})[0];
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int i = 0; i < kThreads; ++i) {
      threads.emplace_back([&] {
        for (int pass = 0; pass < kPasses; ++pass) y.backward({}, /*retain_graph=*/true);
      });
    }
  }
  EXPECT_EQ(reduced, kThreads * kPasses);
  EXPECT_EQ(x.grad().to_vector<float>(), (y * (kThreads * kPasses)).to_vector<float>());
}

}  // namespace
}  // namespace oarlock
