// Each allocation of a training step fails in turn, and training goes on.
#include <gtest/gtest.h>

#include <thread>

#include "core/allocator.h"
#include "heap.h"
#include "oarlock/oarlock.h"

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

  // A step that failed may have updated some parameters, so this starts from a checkpoint.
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

TEST_P(OutOfMemory, TrainingGoesOn) {
  const FlagValue cache = get_flag("FLAGS_allocator_cache_mb");
  set_flag("FLAGS_allocator_cache_mb", int64_t{0});
  empty_cache();
  const int64_t before = memory_stats().allocated_bytes;
  std::thread([&] {
    detail::thread_blocks.opened = true;  // No record is reused, so each can fail.
    // The allocator tries twice for a buffer.
    const int64_t count =
        fail_each(std::get<1>(GetParam()) ? INT64_MAX : 2, std::get<0>(GetParam()));
    EXPECT_GT(count, 100);
  }).join();
  EXPECT_EQ(memory_stats().allocated_bytes, before);
  set_flag("FLAGS_allocator_cache_mb", cache);
}

INSTANTIATE_TEST_SUITE_P(, OutOfMemory,
                         testing::Combine(testing::Values(-1, 0, 1, 3), testing::Bool()));

}  // namespace
}  // namespace oarlock
