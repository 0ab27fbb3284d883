// The threads behind parallel_for.
//
// A caller divides its parts into shares, and offers share i to worker i, whose cache holds that
// share's data from the last region. When it has finished its own share, it takes back each offer
// that is still open. So it never waits for a worker that has not started, as it would at an OpenMP
// barrier. core/contention.h deals with workers that are preempted once they have started.
#pragma once

#include <atomic>
#include <vector>

#include "core/contention.h"
#include "core/function_ref.h"

namespace oarlock {

// Never destroyed, as threads may still be at work when the process exits.
class ThreadPool {
 public:
  // With `spins`, a thread that waits stays awake for a while before it sleeps.
  explicit ThreadPool(bool spins);
  ~ThreadPool() = delete;

  // Calls run_part(i), which must not throw, for each i below `parts`. Any thread may run any part,
  // so none may wait for another. Parts that last many time slices (`are_long`) gain from every
  // thread even on a busy machine. While another call has the workers, the caller works alone.
  void run(int parts, bool are_long, FunctionRef<void(int)> run_part);

 private:
  struct Region;
  struct Worker;

  int choose_team(int parts, bool are_long);
  void share_out(const Region& region);
  void serve(Worker& worker, int index);
  void watch_for_starvation(SteadyTime now);

  // Workers use these. A new epoch, at each change of the limit, voids what they have measured.
  const bool spins_;
  std::atomic<bool> starved_ = false;
  std::atomic<unsigned> epoch_ = 0;

  // The caller that sets `is_taken_` owns the rest.
  alignas(64) std::atomic<bool> is_taken_ = false;
  std::vector<Worker*> workers_;
  BackOff back_off_;
};

}  // namespace oarlock
