#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "oarlock/autograd.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/optim.h"
#include "oarlock/program.h"
#include "program/formats/oarlock/file.h"
#include "program/formats/oarlock/parse.h"

namespace oarlock {
namespace {

namespace format = program::oarlock_format;
namespace fs = std::filesystem;

// tests/data/README.md shows the model.
constexpr const char* kStored = OARLOCK_TEST_DATA "/program_v1";

Tensor batch() { return reshape(sin(linspace(0, 9, 24)), {6, 4}); }

class SavedProgram : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(directory_); }

  const fs::path directory_ = fs::temp_directory_path() / ("oarlock-" + std::to_string(getpid()));
  const std::string prefix_ = directory_ / "net";
};

TEST_F(SavedProgram, ComputesWhatItsSourceDid) {
  Program net = Program::load(kStored);
  const StateDict state = net.state_dict();
  const Tensor x = -abs(batch());
  Tensor h = linear(x, state.at("linear.weight"), state.at("linear.bias"));
  h = (h - state.at("norm._mean")) / sqrt(state.at("norm._variance") + 1e-5);
  h = flip(tanh(h * state.at("norm.weight") + state.at("norm.bias")), {1});
  while (abs(h).max().item() > 0.5) h = h / 2;
  EXPECT_LT(abs(net(x) - h / 7).max().item(), 1e-6);
  EXPECT_THROW(net(ones({2, 5})), Error);
  EXPECT_THROW(net.run({}), Error);
}

TEST_F(SavedProgram, RunsOtherMethodsAndNamesWhatWasNotSaved) {
  const auto definition = format::parse(R"({
    "tensors": [], "eval": {"refusal": "no forward"},
    "methods": {"flip": {"train": {"refusal": "needs labels"}, "eval": {
      "inputs": [{"name": "x", "shape": [-1], "dtype": "float32"}],
      "default_dtype": "float32", "structure": 0,
      "body": {"parameters": [0], "outputs": [{"value": 1}],
               "steps": [{"call": "neg", "args": {"x": {"value": 0}}, "results": [1]}]}}}}})");
  format::write_file({definition, {}}, prefix_);
  Program net = Program::load(prefix_);
  const auto failure = [&](std::string_view method) -> std::string {
    try {
      net.run_method(method, {ones({1})});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(net.run_method("flip", {ones({1})})[0].item(), -1);
  EXPECT_TRUE(failure("forward").ends_with("'forward' was not saved: no forward"));
  EXPECT_TRUE(failure("flop").ends_with("there is no method 'flop'"));
  net.train();
  EXPECT_TRUE(failure("flip").ends_with("was not saved in train mode: needs labels"));
}

TEST_F(SavedProgram, TrainsAndIsSavedAgain) {
  Program net = Program::load(kStored);
  const Tensor mean_before = net.state_dict().at("norm._mean").clone();
  const auto loss = [&] { return square(net(batch()) - 0.01).mean(); };
  net.train();
  const double first = loss().item();
  optim::Adam optimizer(net.parameters(), {.learning_rate = 0.05});
  for (int step = 0; step < 100; ++step) {
    loss().backward();
    optimizer.step();
    optimizer.clear_grad();
  }
  EXPECT_LT(loss().item(), first / 20);
  EXPECT_GT(abs(net.state_dict().at("norm._mean") - mean_before).max().item(), 0.01);

  net.eval();
  net.save(prefix_);
  EXPECT_EQ(Program::load(prefix_)(batch()).to_vector<float>(), net(batch()).to_vector<float>());
}

TEST_F(SavedProgram, IsALayerOfAnotherAndDifferentiableTwice) {
  struct Outer : nn::Layer {
    Program& body = add("body", Program::load(kStored));
    Tensor forward(const Tensor& x) override { return body(x).sum(); }
  } net;
  EXPECT_TRUE(net.state_dict().contains("body.linear.weight"));
  const auto slope = [&](const Tensor& x) {
    return grad({net(x.set_stop_gradient(false))}, {x}, {.create_graph = true})[0].sum();
  };
  const Tensor x = batch();
  const double curvature = grad({slope(x)}, {x})[0].sum().item();
  const double estimate = (slope(batch() + 1e-3) - slope(batch() - 1e-3)).item() / 2e-3;
  EXPECT_GT(std::abs(estimate), 0.01);
  EXPECT_NEAR(curvature, estimate, 1e-3);
}

TEST_F(SavedProgram, RefusesADamagedFileByName) {
  Program::load(kStored).save(prefix_);
  fs::resize_file(prefix_ + ".oarlock", 100);
  try {
    Program::load(prefix_);
    FAIL();
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("net.oarlock"), std::string::npos);
  }
}

}  // namespace
}  // namespace oarlock
