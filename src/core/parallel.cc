#include "core/parallel.h"

#include <omp.h>
#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <utility>

#include "core/check.h"
#include "core/cores.h"
#include "core/flags.h"
#include "core/locks.h"
#include "core/thread_limit.h"
#include "core/thread_pool.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

constexpr int kMostThreads = 1024;

std::atomic<int> thread_count = 1;
std::atomic<bool> was_chosen = false;
ThreadPool* pool = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_in_part = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local int thread_limit = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local int64_t loop_count = 0;

// threadpoolctl limits a thread by changing its OpenMP setting. So that setting is a limit once it
// differs from what it was at the start, or at the thread's last set_num_threads.
int first_openmp_threads = 0;
[[gnu::tls_model("initial-exec")]] constinit thread_local int known_openmp_threads = 0;

ThreadPool* make_pool() {
  const char* policy = std::getenv("OMP_WAIT_POLICY");
  return new ThreadPool(policy == nullptr || strcasecmp(policy, "passive") != 0);
}

[[gnu::constructor]] void start_threads() {
  first_openmp_threads = omp_get_max_threads();
  thread_count = std::min({first_openmp_threads, omp_get_thread_limit(), kMostThreads});
  limit_default_threads(static_cast<int>(std::min<double>(std::ceil(cpu_quota()), kMostThreads)));
  bind_thread(0, 1);
  pool = make_pool();
  // Workers do not survive a fork. Processes often fork many children, so each gets one thread.
  pthread_atfork(nullptr, nullptr, [] {
    pool = make_pool();
    thread_count = 1;
    unbind_thread();
  });
}

}  // namespace

int get_num_threads() {
  const int all = thread_count.load(std::memory_order_relaxed);
  const int count = thread_limit > 0 ? std::min(all, thread_limit) : all;
  if (count == 1) return 1;
  const int limit = omp_get_max_threads();
  const int known = known_openmp_threads != 0 ? known_openmp_threads : first_openmp_threads;
  return limit == known ? count : std::min(count, limit);
}

void set_num_threads(int count) {
  check(count >= 1 && count <= kMostThreads, "set_num_threads", "{} is not from 1 to {}", count,
        kMostThreads);
  thread_count = count;
  was_chosen = true;
  // Otherwise a later limit that equals OpenMP's present setting would go unnoticed.
  if (omp_get_max_threads() < count) omp_set_num_threads(count);
  known_openmp_threads = omp_get_max_threads();
}

ThreadLimit::ThreadLimit(int count) : outer_(std::exchange(thread_limit, count)) {}
ThreadLimit::~ThreadLimit() { thread_limit = outer_; }

void limit_default_threads(int count) {
  const char* chosen = std::getenv("OMP_NUM_THREADS");
  if (was_chosen || (chosen != nullptr && *chosen != '\0')) return;
  thread_count = std::clamp(count, 1, thread_count.load());
}

int available_threads() { return is_in_part || omp_in_parallel() != 0 ? 1 : get_num_threads(); }

int planned_threads() {
  constexpr int kEverywhere = 16;
  return flags::cpu_deterministic != 0 ? kEverywhere : available_threads();
}

int64_t loops_so_far() { return loop_count; }

void run_in_parallel(int64_t count, int64_t work, FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kWorkOfALongPart = 1 << 26;
  const auto parts = std::min<int64_t>({available_threads(), count, work / kWorkPerThread});
  ++loop_count;
  if (parts <= 1) return body(0, count);

  struct {
    std::exception_ptr error;
    int part = INT_MAX;
  } first_failure;  // The error that a serial loop would have raised.
  const auto run_part = [=, &first_failure](int part) {
    is_in_part = true;
    try {
      body(start_of_part(part, parts, count), start_of_part(part + 1, parts, count));
    } catch (...) {
      std::exception_ptr error = std::current_exception();
      const std::lock_guard lock(mutex_of(&first_failure));
      if (part < first_failure.part) {
        first_failure.part = part;
        std::swap(first_failure.error, error);
      }
    }
    is_in_part = false;
  };
  pool->run(static_cast<int>(parts), work / parts >= kWorkOfALongPart, run_part);
  if (first_failure.error) std::rethrow_exception(first_failure.error);
}

}  // namespace oarlock
