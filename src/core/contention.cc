#include "core/contention.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace oarlock {

using namespace std::chrono_literals;

// Allocates nothing, since a worker thread could not report a failure.
std::optional<SchedulerTimes> scheduler_times() {
  const int file = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  char text[64] = {};
  const bool was_read = read(file, text, sizeof(text) - 1) > 0;
  close(file);
  if (!was_read) return std::nullopt;
  char* rest = nullptr;
  const auto running = std::strtoll(text, &rest, 10) * 1ns;
  return SchedulerTimes{running, std::strtoll(rest, nullptr, 10) * 1ns};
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
