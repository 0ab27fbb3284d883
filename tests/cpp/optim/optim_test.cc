#include <gtest/gtest.h>
#include <oarlock/oarlock.h>

#include "support/opaque_device.h"

namespace oarlock {
namespace {

Tensor parameter(std::initializer_list<float> values) {
  return to_tensor(values).set_stop_gradient(false);
}

// One step on a loss whose gradient is `gradient`.
void step(optim::Optimizer& optimizer, const Tensor& weight,
          std::initializer_list<float> gradient) {
  sum(weight * to_tensor(gradient)).backward();
  optimizer.step();
  optimizer.clear_grad();
}

TEST(Optimizers, EachFindsTheMinimumOfABowl) {
  const Tensor target = to_tensor({3.0F, -2.0F});
  const Tensor weight = parameter({0, 0});
  const auto distance_after_training = [&](optim::Optimizer&& optimizer) {
    weight.set_value(zeros({2}));
    for (int i = 0; i < 300; ++i) {
      mse_loss(weight, target).backward();
      optimizer.step();
      optimizer.clear_grad();
    }
    return norm(weight - target).item();
  };
  EXPECT_LT(distance_after_training(optim::SGD({weight}, {.learning_rate = 0.1})), 1e-4);
  EXPECT_LT(distance_after_training(optim::Momentum({weight}, {.learning_rate = 0.1})), 1e-4);
  EXPECT_LT(distance_after_training(optim::Adam({weight}, {.learning_rate = 0.1})), 1e-4);
}

template <class Algorithm>
class Composites : public testing::Test {};
using CompositeAlgorithms =
    testing::Types<optim::Adagrad, optim::Adadelta, optim::Adamax, optim::RMSProp, optim::Lamb,
                   optim::NAdam, optim::RAdam, optim::ASGD, optim::Rprop>;
TYPED_TEST_SUITE(Composites, CompositeAlgorithms);

TYPED_TEST(Composites, StepOnADeviceAsOnTheHost) {
  const auto trained = [](Place place) {
    const Tensor weight = to_tensor({3.0F, -2.0F}).to(place).set_stop_gradient(false);
    TypeParam optimizer({weight}, {.learning_rate = 0.5, .weight_decay = 0.1});
    optimizer.options_of(weight).l1_decay = 0.25;
    for (int i = 0; i < 3; ++i) {
      sum(square(weight)).backward();
      optimizer.step();
      optimizer.clear_grad();
    }
    for (const auto& [key, state] : optimizer.state_dict()) EXPECT_EQ(state.place(), place) << key;
    return weight.to_vector<float>();
  };
  const std::vector<float> on_host = trained(ones({}).place());
  EXPECT_LT(on_host[0], 3);
  EXPECT_EQ(trained(OpaqueDevice::instance().place), on_host);
}

TEST(Optimizers, OnlyAdamWDecaysByDefault) {
  const Tensor weight = parameter({100});
  optim::Adam adam({weight}, {.learning_rate = 0.5});
  step(adam, weight, {0});
  EXPECT_FLOAT_EQ(weight.item<float>(), 100);
  optim::AdamW adamw({weight}, {.learning_rate = 0.5});
  step(adamw, weight, {0});
  EXPECT_FLOAT_EQ(weight.item<float>(), 99.5);
  adamw.options_of(weight).decay = false;
  step(adamw, weight, {0});
  EXPECT_FLOAT_EQ(weight.item<float>(), 99.5);
}

TEST(Optimizers, ClipBeforeTheDecayAndScaleTheRate) {
  const Tensor weight = parameter({8, 8});
  optim::SGD sgd({weight}, {.learning_rate = 1, .weight_decay = 0.5, .clip_norm = 5});
  sgd.set_lr(0.25);
  sgd.options_of(weight).learning_rate_scale = 2;
  step(sgd, weight, {6, 8});
  EXPECT_EQ(weight.to_vector<float>(), (std::vector<float>{4.5, 4}));
}

TEST(Optimizers, ResumeFromACopyOfTheState) {
  const Tensor weight = parameter({1, 2});
  optim::Adam original({weight}, {.learning_rate = 0.1});
  step(original, weight, {3, 4});
  const Tensor twin = weight.detach().clone().set_stop_gradient(false);
  optim::Adam resumed({twin}, {.learning_rate = 0.1});
  resumed.set_state_dict(original.state_dict());
  step(original, weight, {-1, 5});
  step(resumed, twin, {-1, 5});
  EXPECT_EQ(twin.to_vector<float>(), weight.to_vector<float>());
}

TEST(Optimizers, RefuseWhatDoesNotFit) {
  const Tensor weight = parameter({1, 2});
  EXPECT_THROW(optim::Adam({weight}, {.beta1 = 1}), Error);
  EXPECT_THROW(optim::SGD({Tensor()}), Error);
  optim::Adam adam({weight});
  step(adam, weight, {3, 4});
  EXPECT_THROW(adam.options_of(ones({1})), Error);
  EXPECT_THROW(adam.set_state_dict({{"0.moment1", ones({2})}}), Error);
  EXPECT_THROW(adam.set_state_dict({{"1.moment1", ones({2})}}), Error);
  EXPECT_FLOAT_EQ(adam.state_dict().at("0.moment1")[0].item<float>(), 0.3F);
}

}  // namespace
}  // namespace oarlock
