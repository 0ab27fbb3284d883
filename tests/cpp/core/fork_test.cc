// A forked child can compute, whatever the parent's other threads were doing.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "backends/library.h"
#include "backends/onednn/loader.h"
#include "core/locks.h"
#include "oarlock/autograd.h"
#include "oarlock/autotune.h"
#include "oarlock/nn.h"
#include "oarlock/ops/conv.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/operators.h"
#include "oarlock/ops/random.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

// The alarm ends a child that hangs.
bool holds_in_child(FunctionRef<bool()> condition) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(condition() ? 0 : 1);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

double total(const Tensor& x) { return x.astype(kFloat64).sum().to_vector<double>()[0]; }

// Uses the generator, the allocator, gradients, the threads and, under autotuning, every library.
// Each `size` needs plans and choices of its own.
bool computes(int64_t size) {
  const Tensor x = ones({1, 16, 3, size + 2}).set_stop_gradient(false);
  const Tensor y = conv2d(x, ones({16, 16, 3, 3}));
  y.sum().backward();
  const auto multiplies = [&](DType dtype) {
    return total(matmul(ones({size, 256}, dtype), ones({256, 256}, dtype))) == 65536.0 * size;
  };
  return total(y) == 2304.0 * size && total(x.grad()) == total(y) && multiplies(kFloat32) &&
         multiplies(kFloat64) && total(rand({100})) > 0;
}

// Forks while another thread is in `section`, which is given a function that lingers.
bool fork_waits_for(FunctionRef<void(FunctionRef<void()>)> section) {
  std::atomic<bool> started = false;
  std::atomic<bool> finished = false;
  const std::jthread other([&] {
    section([&] {
      started = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      finished = true;
    });
  });
  while (!started) std::this_thread::yield();
  return holds_in_child([&] { return finished && computes(8); });
}

TEST(Fork, WaitsForALock) {
  EXPECT_TRUE(fork_waits_for([](FunctionRef<void()> linger) {
    const std::lock_guard lock(mutex_of(&linger));
    linger();
  }));
}

TEST(Fork, WaitsForALibraryCall) {
  EXPECT_TRUE(fork_waits_for([](FunctionRef<void()> linger) {
    const LibraryCall inside;
    linger();
  }));
}

TEST(Fork, WaitsForALoad) { EXPECT_TRUE(fork_waits_for(&run_library_load)); }

TEST(Fork, AChildDoesWithoutLibrariesIfALoadIsStuck) {
  std::atomic<bool> loading = false;
  const std::jthread other([&] {
    run_library_load([&] {
      loading = true;
      loading.wait(true);
    });
  });
  while (!loading) std::this_thread::yield();
  EXPECT_TRUE(holds_in_child([] {
    set_autotune_range(0, 10);
    set_autotune_enabled(true);
    return onednn::load() == nullptr && computes(8);
  }));
  loading = false;
  loading.notify_one();
}

bool forks_amid_work() {
  set_num_threads(2);
  set_autotune_range(0, INT64_MAX);
  set_autotune_enabled(true);
  std::atomic<int64_t> next_size = 0;
  std::atomic<bool> right = true;
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!computes(next_size++ % 500 + 1)) right = false;
    }
  };
  {
    const std::jthread first(work);
    const std::jthread second(work);
    for (int i = 0; i < 20 && right; ++i) {
      if (!holds_in_child([] { return computes(501); })) right = false;
    }
  }
  return right;
}

// In a fresh process, so that forks also meet the first use of everything.
TEST(Fork, ChildrenAndParentComputeWhileThreadsWork) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(forks_amid_work() ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace oarlock
