// Each allocation of a training step fails in turn, and training goes on.
#include <gtest/gtest.h>

#include <thread>

#include "core/allocator.h"
#include "oarlock/autograd.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/device.h"
#include "oarlock/jit.h"
#include "oarlock/nn.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/loss.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/optim.h"
#include "oarlock/runtime.h"
#include "support/heap.h"

namespace oarlock {
namespace {

class Training {
 public:
  Training() {
    register_hook(net_.parameters()[0], [](const Tensor& gradient) { return gradient * 2; });
    step();
    weights_ = copies_of(net_.state_dict());
    moments_ = copies_of(adam_.state_dict());
  }

  // A static function compiles in its first call, compares in the second, and is then skipped.
  void make_static(int calls) {
    loss_ = jit::to_static(eager_loss_, {.full_graph = true});
    for (int i = 0; i < calls; ++i) step();
  }

  void step() {
    loss_({x_, labels_})[0].backward();
    adam_.step();
    adam_.clear_grad();
  }

  // A forward pass that failed may have updated the norm, so this starts from a checkpoint.
  std::vector<float> weights_after_a_sound_step() {
    adam_.clear_grad();
    net_.set_state_dict(weights_);
    adam_.set_state_dict(moments_);
    step();
    std::vector<Tensor> flat;
    for (const Tensor& parameter : net_.parameters()) flat.push_back(parameter.detach().flatten());
    return concat(flat).to_vector<float>();
  }

 private:
  static StateDict copies_of(StateDict state) {
    for (auto& [name, x] : state) x = x.detach().clone();
    return state;
  }

  nn::Sequential net_{nn::Conv2D(1, 4, 3), nn::BatchNorm2D(4), nn::ReLU(), nn::Flatten(),
                      nn::Linear(36, 3)};
  optim::Adam adam_{net_.parameters(), {.clip_norm = 1.0}};
  Tensor x_ = rand({4, 1, 5, 5});
  Tensor labels_ = to_tensor<int64_t>({0, 1, 2, 0});
  const jit::StaticFunction::Function eager_loss_ = [this](const std::vector<Tensor>& x) {
    return std::vector{cross_entropy(net_(x[0]), x[1])};
  };
  jit::StaticFunction::Function loss_ = eager_loss_;
  StateDict weights_;
  StateDict moments_;
};

// Returns how many allocations the step has.
int64_t fail_each(int64_t failures, int earlier_static_calls) {
  Training training;
  const std::vector<float> expected = training.weights_after_a_sound_step();
  for (int64_t successes = 0;; ++successes) {
    if (earlier_static_calls >= 0) training.make_static(earlier_static_calls);
    heap = {.successes_left = successes, .failures_left = failures};
    try {
      training.step();
    } catch (const Error& error) {
      heap.failures_left = 0;
      EXPECT_EQ(error.kind(), ErrorKind::kResourceExhausted) << error.what();
    } catch (const std::bad_alloc&) {
    }
    if (std::exchange(heap, {}).successes_left >= 0) return successes;
    EXPECT_TRUE(is_grad_enabled());
    EXPECT_EQ(training.weights_after_a_sound_step(), expected) << "after allocation " << successes;
    if (testing::Test::HasFailure()) return successes;
  }
}

// How often the static function has run, or -1 for eager mode. Then whether memory stays short.
class OutOfMemory : public testing::TestWithParam<std::tuple<int, bool>> {};

// Runs `body` where each allocation can fail, and checks that it leaks nothing.
void without_reuse(const std::function<void()>& body) {
  const FlagValue cache = get_flag("FLAGS_allocator_cache_mb");
  set_flag("FLAGS_allocator_cache_mb", int64_t{0});
  empty_cache();
  const int64_t before = memory_stats().allocated_bytes;
  std::thread([&] {
    detail::thread_blocks.opened = true;  // No record is reused, so each can fail.
    body();
  }).join();
  EXPECT_EQ(memory_stats().allocated_bytes, before);
  set_flag("FLAGS_allocator_cache_mb", cache);
}

TEST_P(OutOfMemory, TrainingGoesOn) {
  without_reuse([] {
    // The allocator tries twice for a buffer.
    const int64_t count =
        fail_each(std::get<1>(GetParam()) ? INT64_MAX : 2, std::get<0>(GetParam()));
    EXPECT_GT(count, 100);
  });
}

INSTANTIATE_TEST_SUITE_P(, OutOfMemory,
                         testing::Combine(testing::Values(-1, 0, 1, 3), testing::Bool()));

// Two optimizers that step together, over dense, 16-bit and row-sparse gradients.
template <class Algorithm, auto kOptions>
class Stepping {
 public:
  Stepping(int earlier_steps, bool is_static) {
    if (is_static) step_ = jit::to_static(step_, {.full_graph = true});
    first_.options_of(weights_[0]).l1_decay = 0.125;
    for (const Tensor& weight : weights_) weight.set_stop_gradient(false);
    for (int i = 0; i <= earlier_steps; ++i) {
      if (i > 0) step();
      for (const Tensor& weight : weights_) weight.clear_gradient();
      (weights_[0].sum() + weights_[1].sum() + weights_[3].sum()).backward();
      embedding(to_tensor<int64_t>({2, 0, 2}), weights_[2], {}, /*sparse=*/true).sum().backward();
    }
  }

  void step() { step_({}); }

  std::vector<float> weights_and_state() const {
    std::vector<Tensor> all = weights_;
    for (const auto& state : {first_.state_dict(), second_.state_dict()}) {
      for (const auto& [key, x] : state) all.push_back(x);
    }
    for (Tensor& x : all) x = cast(x.detach(), kFloat32).flatten();
    return concat(all).to_vector<float>();
  }

 private:
  std::vector<Tensor> weights_{ones({100}), ones({200}, kFloat16), ones({4, 80}), ones({300})};
  Algorithm first_{{weights_[0], weights_[1], weights_[2]}, kOptions()};
  Algorithm second_{{weights_[3]}, kOptions()};
  jit::StaticFunction::Function step_ = [this](const std::vector<Tensor>& /*inputs*/) {
    optim::Optimizer::step_together(std::array<optim::Optimizer*, 2>{&first_, &second_});
    return std::vector<Tensor>();
  };
};

template <class Options>
constexpr Options mastered() {
  Options options;
  options.learning_rate = 0.5;
  options.multi_precision = true;
  if constexpr (std::is_same_v<Options, optim::AdamOptions>)
    options.amsgrad = options.lazy_mode = true;
  return options;
}

template <class Run>
class AllOrNone : public testing::Test {};
using Runs = testing::Types<Stepping<optim::SGD, mastered<optim::SGDOptions>>,
                            Stepping<optim::Momentum, mastered<optim::MomentumOptions>>,
                            Stepping<optim::AdamW, mastered<optim::AdamOptions>>,
                            Stepping<optim::Adagrad, mastered<optim::AdagradOptions>>,
                            Stepping<optim::Adadelta, mastered<optim::AdadeltaOptions>>,
                            Stepping<optim::Adamax, mastered<optim::AdamaxOptions>>,
                            Stepping<optim::RMSProp, mastered<optim::RMSPropOptions>>,
                            Stepping<optim::Lamb, mastered<optim::LambOptions>>>;
TYPED_TEST_SUITE(AllOrNone, Runs);

TYPED_TEST(AllOrNone, AStepThatFailsChangesNothing) {
  without_reuse([] {
    for (const auto& [earlier_steps, is_static] :
         {std::pair(0, false), {1, false}, {1, true}, {4, true}}) {
      TypeParam sound(earlier_steps, is_static);
      TypeParam run(earlier_steps, is_static);
      const std::vector<float> before = sound.weights_and_state();
      sound.step();
      int64_t successes = 0;
      for (;; ++successes) {
        heap = {.successes_left = successes, .failures_left = INT64_MAX};
        try {
          run.step();
          heap = {};
          break;
        } catch (const std::exception&) {
          heap = {};
        }
        ASSERT_TRUE(run.weights_and_state() == before)
            << "after allocation " << successes << " of step " << earlier_steps << is_static;
      }
      EXPECT_GT(successes, 0);
      EXPECT_EQ(run.weights_and_state(), sound.weights_and_state());
    }
  });
}

}  // namespace
}  // namespace oarlock
