// Threads that share a graph, hooks and tools. `make sanitize` runs every test with "Thread" in its
// name under ThreadSanitizer.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "oarlock/autograd.h"
#include "oarlock/autograd/hooks.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/reduce/sum.h"

namespace oarlock {
namespace {

constexpr int kThreads = 4;
constexpr int kRounds = 30;

void in_threads(const std::function<void()>& round) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      for (int j = 0; j < kRounds; ++j) round();
    });
  }
}

Tensor leaf_of(double value) { return full({3}, value).set_stop_gradient(false); }

TEST(Threads, ShareARetainedGraph) {
  const Tensor w = leaf_of(2);
  const Tensor cube = w * w * w;
  in_threads([&] {
    const Tensor slope = grad({sum(cube)}, {w}, {.create_graph = true})[0];
    sum(slope).backward({}, /*retain_graph=*/true);
  });
  EXPECT_EQ(w.grad().to_vector<int>(), std::vector<int>(3, 12 * kThreads * kRounds));
}

TEST(Threads, RaceToFreeAGraph) {
  for (int round = 0; round < kRounds; ++round) {
    const Tensor w = leaf_of(2);
    const Tensor loss = sum(w * w);
    std::atomic<int> passes = 0;
    const auto attempt = [&] {
      try {
        loss.backward();
        ++passes;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kFatal);
      }
    };
    std::jthread other(attempt);
    attempt();
    other.join();
    ASSERT_GE(passes, 1);
    EXPECT_EQ(w.grad().to_vector<int>(), std::vector<int>(3, 4 * passes));
  }
}

TEST(Threads, AddAndRemoveHooksDuringPasses) {
  const Tensor w = leaf_of(1);
  std::atomic<int> reductions = 0;
  register_reduce_hook(w, [&] { ++reductions; });
  in_threads([&] {
    const HookHandle passing =
        register_hook(w, [](const Tensor& gradient) { return gradient * 1; });
    sum(w * 2).backward();
    passing.remove();
  });
  EXPECT_EQ(reductions, kThreads * kRounds);
  EXPECT_EQ(w.grad().to_vector<int>(), std::vector<int>(3, 2 * kThreads * kRounds));
}

}  // namespace
}  // namespace oarlock
