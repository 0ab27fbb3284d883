#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "oarlock/autograd.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/rnn.h"
#include "oarlock/optim.h"

namespace oarlock {
namespace {

using Keys = std::vector<std::string>;

Keys keys_of(const nn::Layer& layer) {
  Keys keys;
  for (const auto& [key, tensor] : layer.state_dict()) keys.push_back(key);
  return keys;
}

double distance(const Tensor& a, const Operand& b) { return abs(a - b).max().item(); }

struct Net : nn::Layer {
  nn::Linear& hidden = add("hidden", nn::Linear(2, 8));
  nn::Sequential& tail = add("tail", nn::Sequential(nn::Tanh(), nn::Linear(8, 1, false)));
  const Tensor gain = add_parameter("gain", ones({1}));
  const Tensor offset = add_buffer("offset", zeros({1}));

  Tensor forward(const Tensor& x) override { return tail(hidden(x)) * gain + offset; }
};

TEST(Layer, ListsItsStateByPath) {
  const Net net;
  EXPECT_EQ(keys_of(net),
            (Keys{"gain", "hidden.bias", "hidden.weight", "offset", "tail.1.weight"}));
  const auto parameters = net.parameters();
  ASSERT_EQ(parameters.size(), 4);
  EXPECT_TRUE(parameters[0].is_same(net.gain));
  EXPECT_TRUE(parameters[1].is_same(net.hidden.weight));
  for (const Tensor& parameter : parameters) EXPECT_FALSE(parameter.stop_gradient());
  EXPECT_TRUE(net.offset.stop_gradient());
}

TEST(Layer, KeepsItsSublayersWhenMoved) {
  nn::Sequential outer;
  Net& net = outer.append(Net());
  nn::Sequential moved(std::move(outer));
  moved(ones({3, 2})).sum().backward();
  EXPECT_TRUE(net.hidden.weight.grad().defined());
  EXPECT_TRUE(moved.state_dict().at("0.hidden.weight").is_same(net.hidden.weight));
}

TEST(Layer, ListsASharedParameterOnce) {
  struct Tied : nn::Layer {
    nn::Embedding& table = add("table", nn::Embedding(5, 3));
    const Tensor head = add_parameter("head", table.weight);
  } tied;
  EXPECT_EQ(tied.parameters().size(), 1);
  EXPECT_EQ(keys_of(tied), (Keys{"head", "table.weight"}));
}

TEST(Layer, RefusesASublayerThatWasNotAdded) {
  struct Forgetful : nn::Layer {
    nn::Linear fc{2, 2};
    Tensor forward(const Tensor& x) override { return fc(x); }
  } net;
  EXPECT_THROW(net(ones({1, 2})), Error);
  EXPECT_EQ(net.fc(ones({1, 2})).shape(), (Shape{1, 2}));
}

TEST(Layer, RefusesBadMembers) {
  struct Open : nn::Layer {
    using Layer::add_buffer;
    using Layer::add_parameter;
  } layer;
  layer.add_buffer("taken", ones({1}));
  for (const char* name : {"taken", "", "a.b"}) {
    EXPECT_THROW(layer.add_parameter(name, ones({1})), Error) << name;
  }
  EXPECT_THROW(layer.add_parameter("count", ones({1}, kInt64)), Error);
  EXPECT_THROW(layer.add_parameter("nothing", Tensor()), Error);
  EXPECT_THROW(layer(ones({1})), Error);
}

TEST(Layer, CopiesAStateDictIn) {
  Net source;
  Net target;
  const Tensor x = randn({4, 2});
  target.set_state_dict(source.state_dict());
  EXPECT_EQ(distance(target(x), source(x)), 0);
  source.gain.set_value(zeros({1}));
  EXPECT_EQ(target.gain.item(), 1);
}

TEST(Layer, ChangesNothingIfAStateDictDoesNotFit) {
  Net net;
  StateDict good = Net().state_dict();
  good["gain"] = full({1}, 5);
  std::vector<StateDict> bad(4, good);
  bad[0].erase("tail.1.weight");
  bad[1]["unknown"] = ones({1});
  bad[2]["offset"] = ones({2});
  bad[3]["offset"] = ones({1}, kFloat64);
  for (const StateDict& state : bad) EXPECT_THROW(net.set_state_dict(state), Error);
  EXPECT_EQ(net.gain.item(), 1);
}

TEST(Layer, EvalReachesSublayers) {
  nn::Sequential net(nn::ReLU(), nn::Sequential(nn::ReLU(), nn::Dropout(0.5)));
  const Tensor x = ones({1000});
  EXPECT_EQ(net(x).min().item(), 0);
  EXPECT_EQ(net(x).max().item(), 2);
  net.eval();
  EXPECT_EQ(distance(net(x), 1), 0);
  net.train();
  EXPECT_TRUE(net[-1].training());
  EXPECT_THROW(net[2], Error);
}

TEST(Layer, Trains) {
  seed(1);
  Net net;
  const Tensor x = randn({64, 2});
  const Tensor y = sin(x.sum({1}, true));
  optim::Adam adam(net.parameters(), {.learning_rate = 0.03});
  for (int step = 0; step < 300; ++step) {
    mse_loss(net(x), y).backward();
    adam.step();
    adam.clear_grad();
  }
  EXPECT_LT(mse_loss(net(x), y).item(), 0.01);
}

TEST(Layers, StartAsInPython) {
  seed(2);
  const nn::Linear dense(100, 200);
  EXPECT_NEAR(abs(dense.weight).max().item(), std::sqrt(6.0 / 300), 1e-3);
  EXPECT_EQ(distance(dense.bias, 0), 0);
  const nn::Conv2D conv(32, 64, {3, 5}, {.groups = 2});
  EXPECT_EQ(conv.weight.shape(), (Shape{64, 16, 3, 5}));
  EXPECT_NEAR(sqrt(var(conv.weight)).item(), std::sqrt(2.0 / (32 * 15)), 2e-3);
  EXPECT_EQ(keys_of(nn::BatchNorm2D(3)), (Keys{"_mean", "_variance", "bias", "weight"}));
  EXPECT_EQ(nn::LayerNorm(Shape{2, 3}).weight.shape(), (Shape{6}));
}

TEST(Layers, RefuseBadSizes) {
  EXPECT_THROW(nn::Linear(0, 3), Error);
  EXPECT_THROW(nn::Conv2D(3, 4, 3, {.groups = 2}), Error);
  EXPECT_THROW(nn::Conv2D(3, 4, 3, {.groups = 0}), Error);
  EXPECT_THROW(nn::Conv2D(3, 4, {1, 2, 3}), Error);
  EXPECT_THROW(nn::Embedding(3, 4, 3), Error);
  EXPECT_THROW(nn::LayerNorm(-1), Error);
  EXPECT_THROW(nn::BatchNorm2D(2)(ones({4, 2})), Error);
}

TEST(Layers, ComposeIntoAnImageClassifier) {
  nn::Sequential net(nn::Conv2D(1, 4, 3, {.padding = 1}), nn::BatchNorm2D(4), nn::GELU(),
                     nn::MaxPool2D(2), nn::Flatten(), nn::LayerNorm(64), nn::Sigmoid(),
                     nn::Linear(64, 3), nn::Softmax());
  const Tensor odds = net(randn({5, 1, 8, 8}));
  EXPECT_EQ(odds.shape(), (Shape{5, 3}));
  EXPECT_LT(distance(odds.sum({1}), 1), 1e-6);
  odds[0][0].backward();
  for (const Tensor& parameter : net.parameters()) EXPECT_TRUE(parameter.grad().defined());
}

TEST(Layers, BatchNormTracksStatisticsOnlyInTraining) {
  nn::BatchNorm2D layer(1, /*momentum=*/0.75, /*epsilon=*/0);
  const Tensor x = to_tensor({2.0F, 6.0F}, {2, 1, 1, 1});
  EXPECT_LT(distance(layer(x).flatten(), to_tensor({-1.0F, 1.0F})), 1e-6);
  layer.eval();
  EXPECT_LT(distance(layer(x), (x - 1) / std::sqrt(1.75)), 1e-6);
  EXPECT_FLOAT_EQ(layer.running_mean.item<float>(), 1);
  EXPECT_FLOAT_EQ(layer.running_variance.item<float>(), 1.75);
}

TEST(Layers, EmbeddingPadsWithZeros) {
  nn::Embedding table(4, 2, -1);
  const Tensor rows = table(to_tensor<int64_t>({3, 1}));
  EXPECT_EQ(distance(rows[0], 0), 0);
  EXPECT_EQ(distance(rows[1], table.weight[1]), 0);
  EXPECT_EQ(distance(table.weight[3], 0), 0);
}

TEST(Lstm, NeedsNoBiases) {
  const LstmResult result = lstm(ones({1, 1, 1}), {{ones({4, 1}), ones({4, 1})}});
  const double gate = 1 / (1 + std::exp(-1.0));
  EXPECT_NEAR(result.c.item(), gate * std::tanh(1.0), 1e-6);
  EXPECT_NEAR(result.outputs.item(), gate * std::tanh(result.c.item()), 1e-6);
}

}  // namespace
}  // namespace oarlock
