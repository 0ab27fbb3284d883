#include "backends/collectives/progress.h"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>

#include "backends/collectives/faults.h"
#include "core/tools.h"
#include "dispatch/execute.h"
#include "dispatch/timeline.h"

namespace oarlock::distributed {
namespace {

using namespace std::chrono_literals;

struct Progress {
  std::mutex mutex;
  std::condition_variable wake;
  std::thread thread;
  bool stops = false;
  // Only the program's threads drop one, since its buffers may need a device's lock.
  std::vector<std::shared_ptr<Exchange>> exchanges;
};

// Never destroyed: the thread runs while the process exits.
Progress& progress() {
  static auto* instance = new Progress;
  return *instance;
}

Exchange* oldest_under_way() {
  for (const std::shared_ptr<Exchange>& exchange : progress().exchanges) {
    if (!exchange->is_done) return exchange.get();
  }
  return nullptr;
}

bool advance(Exchange& exchange) {
  if (exchange.is_done) return true;
  try {
    if (!exchange.advance()) return false;
  } catch (...) {
    exchange.error = std::current_exception();
  }
  exchange.is_done = true;
  set_last_words(describe_activity());
  return true;
}

// Spans of one thread must nest, so a trace shows the oldest exchange that is under way.
class Trace {
 public:
  void show(const Exchange* exchange) {
    if (span_ && exchange != nullptr && exchange->description == name_) return;
    span_.reset();
    if (exchange == nullptr || !is_on(kProfiler)) return;
    name_ = exchange->description;
    const std::string_view name = name_;
    span_.emplace(Event::Kind::kUser, name.substr(0, name.find(' '))).detail = "Communication";
  }

 private:
  std::string name_;
  std::optional<Span> span_;
};

// Ranks that compute have no core to spare, and one that is late may be so for long.
Clock::duration pause_after(Clock::duration waited) {
  return std::clamp<Clock::duration>(waited / 8, 100us, 5ms);
}

void run() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  Progress& state = progress();
  std::unique_lock lock(state.mutex);
  Trace trace;
  while (!state.stops) {
    trace.show(oldest_under_way());
    Clock::duration pause = 50ms;
    for (const std::shared_ptr<Exchange>& exchange : state.exchanges) {
      if (advance(*exchange)) continue;
      const Clock::duration waited = Clock::now() - exchange->began;
      if (exchange->timeout > 0 && waited > std::chrono::duration<double>(exchange->timeout)) {
        handle_overdue(*exchange);
      }
      pause = std::min(pause, pause_after(waited));
    }
    trace.show(oldest_under_way());
    answer_roll_calls();
    state.wake.wait_for(lock, pause);
  }
}

}  // namespace

std::unique_lock<std::mutex> lock_transport() { return std::unique_lock(progress().mutex); }

void start_progress() { progress().thread = std::thread(run); }

void stop_progress() {
  {
    const auto lock = lock_transport();
    progress().stops = true;
  }
  advance_in_background();
  progress().thread.join();
}

std::vector<std::shared_ptr<Exchange>> watch(std::shared_ptr<Exchange> exchange) {
  std::vector<std::shared_ptr<Exchange>> done;
  std::vector<std::shared_ptr<Exchange>>& all = progress().exchanges;
  for (std::shared_ptr<Exchange>& earlier : all) {
    if (earlier->is_done) done.push_back(std::move(earlier));
  }
  std::erase(all, nullptr);
  all.push_back(std::move(exchange));
  set_last_words(describe_activity());
  return done;
}

void advance_in_background() { progress().wake.notify_one(); }

bool poll(Exchange& exchange) {
  const auto lock = lock_transport();
  return advance(exchange);
}

void wait_for(Exchange& exchange) {
  if (!exchange.is_done) {
    const LongKernelScope unlocked;
    const Clock::time_point since = Clock::now();
    while (!poll(exchange)) {
      // A large transfer needs many calls in a row, but a rank that is late may need the core.
      if (Clock::now() - since < 200ms) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(50us);
      }
    }
  }
  if (exchange.error) std::rethrow_exception(exchange.error);
}

void wait_for_all_exchanges() {
  auto lock = lock_transport();
  const std::vector<std::shared_ptr<Exchange>> all = progress().exchanges;
  lock.unlock();
  for (const std::shared_ptr<Exchange>& exchange : all) {
    if (!exchange->is_done) wait_for(*exchange);
  }
}

std::string describe_activity() {
  if (const Exchange* exchange = oldest_under_way()) return "is in " + exchange->description;
  const auto& all = progress().exchanges;
  return all.empty() ? "has called no collective"
                     : "is in no collective; its last was " + all.back()->description;
}

}  // namespace oarlock::distributed
