// The pool behind parallel_for, its back-off, and CPU quotas.
#include "core/thread_pool.h"

#include <gtest/gtest.h>
#include <pthread.h>
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include "core/cores.h"
#include "core/parallel.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

using namespace std::chrono_literals;

void wait_until(const std::atomic<bool>& flag) {
  while (!flag) std::this_thread::yield();
}

// Holds the caller in its own part until the worker has run `body`.
void on_the_worker(ThreadPool& pool, FunctionRef<void()> body) {
  std::atomic<bool> done = false;
  pool.run(2, /*are_long=*/true, [&](int part) {
    if (part == 0) return wait_until(done);
    body();
    done = true;
  });
}

// Their workers keep them reachable.
ThreadPool& new_pool(bool spins = true) { return *new ThreadPool(spins); }

TEST(ThreadPool, RunsEachPartOnceForConcurrentCallers) {
  for (const bool spins : {true, false}) {
    ThreadPool& pool = new_pool(spins);
    const auto call = [&] {
      for (int round = 0; round < 2000; ++round) {
        std::vector<int> runs(2 + round % 5);
        pool.run(std::ssize(runs), round % 2 == 0, [&](int part) {
          if (round % 3 == 0) std::this_thread::yield();
          ++runs[part];
        });
        ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
      }
    };
    const std::jthread others[] = {std::jthread(call), std::jthread(call)};
    call();
  }
}

std::atomic<bool> is_held = false;
std::atomic<bool> may_go_on = false;

TEST(ThreadPool, DoesNotWaitForAWorkerThatIsNotRunning) {
  ThreadPool& pool = new_pool();
  pthread_t worker{};
  on_the_worker(pool, [&] { worker = pthread_self(); });
  is_held = may_go_on = false;
  const auto previous = std::signal(SIGUSR1, [](int /*signal*/) {
    is_held = true;
    while (!may_go_on) usleep(100);
  });
  pthread_kill(worker, SIGUSR1);
  wait_until(is_held);
  int runs = 0;
  for (int i = 0; i < 10; ++i) pool.run(2, true, [&](int /*part*/) { ++runs; });
  EXPECT_EQ(runs, 20);
  may_go_on = true;
  on_the_worker(pool, [&] { EXPECT_TRUE(pthread_equal(worker, pthread_self())); });
  std::signal(SIGUSR1, previous);
}

TEST(ThreadPool, WaitsForAWorkerThatHasStarted) {
  for (const bool spins : {true, false}) {
    std::atomic<bool> started = false;
    bool finished = false;
    new_pool(spins).run(2, true, [&](int part) {
      if (part == 0) return wait_until(started);
      started = true;
      std::this_thread::sleep_for(20ms);
      finished = true;
    });
    EXPECT_TRUE(finished);
  }
}

TEST(ThreadPool, WorkersRoundAsTheCallerDoes) {
  ThreadPool& pool = new_pool();
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    on_the_worker(pool, [&] { EXPECT_EQ(std::fegetround(), mode); });
  }
}

class FourThreads : public testing::Test {
 protected:
  FourThreads() { set_num_threads(4); }
  ~FourThreads() override { set_num_threads(before_); }

 private:
  int before_ = get_num_threads();
};

TEST_F(FourThreads, RangesAreFixedAndNestedLoopsStayWhole) {
  for (int round = 0; round < 100; ++round) {
    std::vector<int64_t> ends(10);
    parallel_for(10, kWorkPerThread, [&](int64_t begin, int64_t end) {
      EXPECT_EQ(available_threads(), 1);
      parallel_for(end, 8 * kWorkPerThread, [&](int64_t first, int64_t last) {
        EXPECT_EQ(first, 0);
        ends[begin] = last;
      });
    });
    ASSERT_EQ(ends, (std::vector<int64_t>{3, 0, 0, 6, 0, 0, 8, 0, 10, 0}));
    ASSERT_EQ(available_threads(), 4);
  }
}

TEST_F(FourThreads, TheFirstRangesErrorReachesTheCaller) {
  for (int round = 0; round < 100; ++round) {
    try {
      parallel_for(4, kWorkPerThread, [](int64_t begin, int64_t /*end*/) {
        if (begin > 0) throw std::runtime_error(std::to_string(begin));
      });
      FAIL();
    } catch (const std::runtime_error& error) {
      ASSERT_STREQ(error.what(), "1");
    }
  }
}

// How many of 100 samples, 5 ms apart, report starvation.
int reports_if_waiting(FunctionRef<std::chrono::microseconds(int)> wait_in_sample) {
  StarvationMeter meter;
  SchedulerTimes times{1h, 1h};
  int reports = 0;
  for (int i = 0; i < 100; ++i) {
    times.waiting += wait_in_sample(i);
    times.running += 5ms - wait_in_sample(i);
    reports += meter.add_sample(times) ? 1 : 0;
  }
  return reports;
}

TEST(Contention, SharingACoreIsStarvationButABurstIsNot) {
  EXPECT_GT(reports_if_waiting([](int /*i*/) { return 2500us; }), 5);
  EXPECT_EQ(reports_if_waiting([](int /*i*/) { return 1000us; }), 0);
  EXPECT_EQ(reports_if_waiting([](int i) { return i % 20 < 3 ? 5ms : 0ms; }), 0);
}

TEST(Contention, TheSchedulersTimesGrow) {
  if (!std::filesystem::exists("/proc/thread-self/schedstat")) GTEST_SKIP() << "needs schedstat";
  const SchedulerTimes before = scheduler_times().value();
  std::this_thread::sleep_for(1ms);  // The kernel updates them at a switch.
  const SchedulerTimes after = scheduler_times().value();
  EXPECT_GT(after.running, before.running);
  EXPECT_GE(after.waiting, before.waiting);
}

TEST(Contention, TheLimitHalvesAndRecovers) {
  BackOff back_off;
  SteadyTime now(1h);
  const auto limit_after = [&](auto time, bool starved) {
    back_off.update(now += time, starved, 8);
    return std::min(back_off.limit(), 8);
  };
  EXPECT_EQ(limit_after(0ms, false), 8);
  EXPECT_EQ(limit_after(0ms, true), 4);
  EXPECT_EQ(limit_after(20ms, false), 4);
  EXPECT_EQ(limit_after(20ms, false), 8);
  // Each relapse makes the pause longer.
  for (const int limit : {4, 2, 1, 1}) EXPECT_EQ(limit_after(20ms, true), limit);
  EXPECT_EQ(limit_after(300ms, false), 1);
  EXPECT_EQ(limit_after(100ms, false), 2);
  for (const int limit : {4, 8}) EXPECT_EQ(limit_after(30ms, false), limit);
  EXPECT_EQ(limit_after(1s, true), 4);
  EXPECT_EQ(limit_after(30ms, false), 8);
}

double quota_with(const std::map<std::string, std::string>& files) {
  namespace fs = std::filesystem;
  const std::string root = testing::TempDir() + "oarlock-cgroups-" + std::to_string(getpid());
  for (const auto& [path, text] : files) {
    fs::create_directories(fs::path(root + path).parent_path());
    std::ofstream(root + path) << text << '\n';
  }
  const double quota = cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(CpuQuota, IsTheLeastOfTheGroupAndItsAncestors) {
  const auto quota = [](const char* top, const char* parent, const char* own) {
    return quota_with({{"/proc/self/mountinfo", "30 2 0:26 / /cg rw shared:4 - cgroup2 none rw"},
                       {"/proc/self/cgroup", "0::/a/b"},
                       {"/cg/cpu.max", top},
                       {"/cg/a/cpu.max", parent},
                       {"/cg/a/b/cpu.max", own},
                       {"/cg/a/other/cpu.max", "1 100"}});
  };
  EXPECT_EQ(quota("max 100", "max 100", "max 100"), HUGE_VAL);
  EXPECT_EQ(quota("max 100", "400 100", "150 100"), 1.5);
  EXPECT_EQ(quota("max 100", "200 100", "300 100"), 2);
  EXPECT_EQ(quota("50 100", "", "junk"), 0.5);
  EXPECT_EQ(quota_with({}), HUGE_VAL);
}

TEST(CpuQuota, OfVersionOneInAContainer) {
  const auto quota = [](const char* group) {
    return quota_with({{"/proc/self/mountinfo",
                        "31 2 0:27 /docker/x /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                        "32 2 0:28 /docker/x /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct"},
                       {"/proc/self/cgroup", std::string("3:cpuset:/\n2:cpu,cpuacct:") + group},
                       {"/cg/cpu/cpu.cfs_quota_us", "300000"},
                       {"/cg/cpu/cpu.cfs_period_us", "100000"},
                       {"/cg/cpu/job/cpu.cfs_quota_us", "100000"},
                       {"/cg/cpu/job/cpu.cfs_period_us", "50000"},
                       {"/cg/cpu/free/cpu.cfs_quota_us", "-1"},
                       {"/cg/cpu/free/cpu.cfs_period_us", "100000"}});
  };
  EXPECT_EQ(quota("/docker/x"), 3);
  EXPECT_EQ(quota("/docker/x/job"), 2);
  EXPECT_EQ(quota("/docker/x/free"), 3);
}

}  // namespace
}  // namespace oarlock
