#include "core/contention.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

namespace oarlock {

using namespace std::chrono_literals;

std::optional<SchedulerTimes> scheduler_times() {
  std::FILE* file = std::fopen("/proc/thread-self/schedstat", "re");
  if (file == nullptr) return std::nullopt;
  int64_t running = 0;
  int64_t waiting = 0;
  const int found = std::fscanf(file, "%" SCNd64 " %" SCNd64, &running, &waiting);
  std::fclose(file);
  if (found != 2) return std::nullopt;
  return SchedulerTimes{running * 1ns, waiting * 1ns};
}

bool StarvationMeter::add_sample(SchedulerTimes times) {
  constexpr auto kCapacity = 20ms;
  // The totals start again in a forked child.
  if (last_ && times.running >= last_->running) {
    level_ += times.waiting - last_->waiting - (times.running - last_->running) / 3;
  }
  last_ = times;
  const bool overflows = level_ > kCapacity;
  if (overflows || level_ < 0ns) level_ = 0ns;
  return overflows;
}

bool BackOff::update(SteadyTime now, bool starved, int threads) {
  constexpr auto kShortestPause = 25ms;
  constexpr auto kLongestPause = 400ms;
  constexpr auto kProbation = 100ms;
  const int before = limit_;
  if (starved) {
    limit_ = (std::min(limit_, threads) + 1) / 2;
    const bool is_relapse = now < pause_end_ + kProbation;
    pause_ = is_relapse ? std::clamp(4 * pause_, kShortestPause, kLongestPause) : kShortestPause;
    pause_end_ = now + pause_;
  } else if (limit_ != INT_MAX && now >= pause_end_) {
    limit_ = 2 * limit_ < threads ? 2 * limit_ : INT_MAX;
    pause_end_ = now + kShortestPause;
  }
  return limit_ != before;
}

}  // namespace oarlock
