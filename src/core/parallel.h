// Parallel loops, for all kernels. core/thread_pool.h says how their parts reach the threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/function_ref.h"

namespace oarlock {

// Work is counted in cheap element operations, about a quarter of a nanosecond each. Below this
// much per thread, waking another one and moving the data to its cache cost more than it saves.
inline constexpr int64_t kWorkPerThread = 32768;

// The most parts that parallel_for makes now: 1 inside a part. Other load does not change it.
int available_threads();
// The threads to plan for, where the plan changes how a sum is rounded. Under
// FLAGS_cpu_deterministic it is the same everywhere.
int planned_threads();
// Lowers the number of threads to `count`, unless the program or its environment has chosen one.
void limit_default_threads(int count);

// How many loops of some size this thread has started.
int64_t loops_so_far();

// Where part `i` begins, when `count` items are cut into even parts.
inline int64_t start_of_part(int64_t i, int64_t parts, int64_t count) {
  return count / parts * i + std::min(i, count % parts);
}

void run_in_parallel(int64_t count, int64_t work, FunctionRef<void(int64_t, int64_t)> body);

// Calls body(begin, end) on ranges that partition [0, count), at most one for each thread. They may
// run in any order, so none may wait for another. An exception from any reaches the caller.
template <class Body>
void parallel_for(int64_t count, int64_t work_per_item, const Body& body) {
  int64_t work = 0;
  if (__builtin_mul_overflow(count, work_per_item, &work)) work = INT64_MAX;
  if (count > 1 && work >= 2 * kWorkPerThread) {
    run_in_parallel(count, work, body);
  } else if (count > 0) {
    body(0, count);
  }
}

}  // namespace oarlock
