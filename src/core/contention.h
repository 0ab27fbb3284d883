// Noticing that other work competes for the cores, and using fewer threads while it does.
//
// A thread that is preempted in the middle of its part holds up the whole region for a time slice,
// which is hundreds of times as long as a small part. So each thread of the pool watches how long
// it waits for a core, and the pool backs off when one waits too much.
#pragma once

#include <chrono>
#include <climits>
#include <optional>

namespace oarlock {

using SteadyTime = std::chrono::steady_clock::time_point;

// The scheduler's totals for one thread.
struct SchedulerTimes {
  std::chrono::nanoseconds running;
  std::chrono::nanoseconds waiting;  // Runnable, but without a core.
};
// Those of the calling thread, if the kernel keeps them.
std::optional<SchedulerTimes> scheduler_times();

// A leaky bucket, which waiting fills and running drains. It overflows if a thread keeps waiting
// for over a quarter of its time, but not for a short burst of other work.
class StarvationMeter {
 public:
  // Whether the thread has starved since the last time that this returned true.
  bool add_sample(SchedulerTimes times);

 private:
  std::optional<SchedulerTimes> last_;
  std::chrono::nanoseconds level_{};
};

// How many threads a region may use. Starvation halves the limit, since equal parts would take as
// many rounds on any number in between. After a pause the limit doubles again, and the pause grows
// while those attempts fail.
class BackOff {
 public:
  int limit() const { return limit_; }
  // `threads` is the most that the pool would use. Returns whether the limit changed.
  bool update(SteadyTime now, bool starved, int threads);

 private:
  int limit_ = INT_MAX;
  std::chrono::milliseconds pause_{};
  SteadyTime pause_end_;
};

}  // namespace oarlock
