#include "core/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>

#include "core/check.h"
#include "core/flags.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

constexpr int kMostThreads = 1024;

std::atomic<int> thread_count = 1;
std::atomic<bool> forked = false;
std::atomic<bool> was_chosen = false;

[[gnu::constructor]] void start_threads() {
  thread_count = omp_get_max_threads();
  // OpenMP's workers do not survive a fork, and a child that waited for them would hang.
  pthread_atfork(nullptr, nullptr, [] {
    forked = true;
    omp_set_num_threads(1);
  });
}

}  // namespace

int get_num_threads() { return forked ? 1 : thread_count.load(); }

void set_num_threads(int count) {
  check(count >= 1 && count <= kMostThreads, "set_num_threads", "{} is not from 1 to {}", count,
        kMostThreads);
  thread_count = count;
  was_chosen = true;
}

void limit_default_threads(int count) {
  if (was_chosen || std::getenv("OMP_NUM_THREADS") != nullptr) return;
  thread_count = std::clamp(count, 1, thread_count.load());
}

int available_threads() { return omp_in_parallel() != 0 ? 1 : get_num_threads(); }

int planned_threads() {
  constexpr int kEverywhere = 16;
  return flags::cpu_deterministic != 0 ? kEverywhere : available_threads();
}

void run_in_parallel(int64_t count, int64_t work, FunctionRef<void(int64_t, int64_t)> body) {
  const auto wanted = std::min<int64_t>({available_threads(), count, work / kWorkPerThread});
  if (wanted <= 1) return body(0, count);

  std::exception_ptr error;
  int64_t first_failed = wanted;
#pragma omp parallel num_threads(wanted)
  {
    const int64_t threads = omp_get_num_threads();
    const int64_t thread = omp_get_thread_num();
    const auto start_of = [&](int64_t i) {
      return count / threads * i + std::min(i, count % threads);
    };
    try {
      body(start_of(thread), start_of(thread + 1));
    } catch (...) {
#pragma omp critical(oarlock_parallel_error)
      if (thread < first_failed) {  // Report what a single thread would have met first.
        first_failed = thread;
        error = std::current_exception();
      }
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace oarlock
