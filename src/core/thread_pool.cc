#include "core/thread_pool.h"

#include <fenv.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "core/cores.h"
#include "oarlock/runtime.h"

namespace oarlock {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// The state of one worker's share. The caller offers the share, and whichever thread claims it
// first runs it. The state is a futex, since a thread could be preempted while it held a mutex.
class Mailbox {
 public:
  enum State : uint32_t { kEmpty, kOffered, kRunning };

  bool holds(State state) const { return (word_.load() & ~kSleeper) == state; }

  void set(State state) {
    if ((word_.exchange(state) & kSleeper) != 0) futex(FUTEX_WAKE_PRIVATE, 1);
  }

  bool claim_offer(State next) {
    uint32_t offered = kOffered;
    return holds(kOffered) && word_.compare_exchange_strong(offered, next);
  }

  // Spins for long enough to bridge the serial stretches of a training step, but gives way to any
  // thread that wants the core. Returns whether the state has changed.
  bool spin_while(State state) const {
    constexpr auto kSpinTime = 2ms;
    constexpr int kSpinsPerYield = 512;
    std::optional<SteadyTime> deadline;
    while (true) {
      for (int i = 0; i < kSpinsPerYield; ++i) {
        if (!holds(state)) return true;
        relax();
      }
      const SteadyTime now = Clock::now();
      if (!deadline) deadline = now + kSpinTime;
      if (now > *deadline) return false;
      sched_yield();
    }
  }

  // It may return early.
  void sleep_while(State state) {
    uint32_t seen = state;
    if (word_.compare_exchange_strong(seen, state | kSleeper) || seen == (state | kSleeper)) {
      futex(FUTEX_WAIT_PRIVATE, state | kSleeper);
    }
  }

 private:
  static constexpr uint32_t kSleeper = 4;

  void futex(int operation, uint32_t value) {
    syscall(SYS_futex, &word_, operation, value, nullptr);
  }

  std::atomic<uint32_t> word_ = kEmpty;
};

struct Watch {
  StarvationMeter meter;
  unsigned epoch = 0;
  SteadyTime next_sample;
};
constinit thread_local Watch thread_watch;

}  // namespace

struct ThreadPool::Region {
  void run_share(int share) const {
    const auto start_of = [&](int i) { return first + (last - first) * i / team; };
    for (int part = start_of(share); part < start_of(share + 1); ++part) run_part(part);
  }

  FunctionRef<void(int)> run_part;
  int first;
  int last;
  int team;
  femode_t rounding;  // The caller's, so that no result depends on the thread.
};

struct alignas(64) ThreadPool::Worker {
  Mailbox mailbox;
  const Region* region = nullptr;  // Valid for whoever has claimed the offer.
  std::atomic<int> callers_core = -1;
};

ThreadPool::ThreadPool(bool spins) : spins_(spins) {}

void ThreadPool::run(int parts, bool are_long, FunctionRef<void(int)> run_part) {
  int first = 0;
  while (is_taken_.exchange(true, std::memory_order_acquire)) {
    run_part(first);
    if (++first == parts) return;
  }
  Region region{run_part, first, parts, choose_team(parts - first, are_long)};
  fegetmode(&region.rounding);
  share_out(region);
  is_taken_.store(false, std::memory_order_release);
}

int ThreadPool::choose_team(int parts, bool are_long) {
  const SteadyTime now = Clock::now();
  watch_for_starvation(now);
  const bool starved = starved_.load(std::memory_order_relaxed) && starved_.exchange(false);
  const auto threads = [&] { return static_cast<int>(workers_.size()) + 1; };
  if (back_off_.update(now, starved, std::max(parts, threads()))) ++epoch_;
  const int team = are_long ? parts : std::min(parts, back_off_.limit());
  try {
    workers_.reserve(team);
    while (threads() < team) {
      auto worker = std::make_unique<Worker>();
      std::thread(&ThreadPool::serve, this, std::ref(*worker), threads()).detach();
      workers_.push_back(worker.release());
    }
  } catch (const std::exception&) {
    starved_ = true;  // The system has no thread to spare. Ask again after a pause.
  }
  return std::min(team, threads());
}

void ThreadPool::share_out(const Region& region) {
  const int core = sched_getcpu();
  for (int share = 1; share < region.team; ++share) {
    Worker& worker = *workers_[share - 1];
    worker.region = &region;
    worker.callers_core.store(core, std::memory_order_relaxed);
    worker.mailbox.set(Mailbox::kOffered);
  }
  region.run_share(0);
  for (int share = region.team - 1; share > 0; --share) {
    if (workers_[share - 1]->mailbox.claim_offer(Mailbox::kEmpty)) region.run_share(share);
  }
  for (int share = 1; share < region.team; ++share) {
    Mailbox& mailbox = workers_[share - 1]->mailbox;
    if (spins_ && mailbox.spin_while(Mailbox::kRunning)) continue;
    while (mailbox.holds(Mailbox::kRunning)) mailbox.sleep_while(Mailbox::kRunning);
  }
}

void ThreadPool::serve(Worker& worker, int index) {
  pthread_setname_np(pthread_self(), "oarlock-worker");
  bind_thread(index, std::max(get_num_threads(), index + 1));
  while (true) {
    // The kernel often wakes a thread on its waker's core, where the two would take turns.
    move_off_core(worker.callers_core.load(std::memory_order_relaxed));
    do {
      if (worker.mailbox.claim_offer(Mailbox::kRunning)) {
        fesetmode(&worker.region->rounding);
        worker.region->run_share(index);
        worker.mailbox.set(Mailbox::kEmpty);
      }
      watch_for_starvation(Clock::now());
    } while (spins_ && worker.mailbox.spin_while(Mailbox::kEmpty));
    worker.mailbox.sleep_while(Mailbox::kEmpty);
  }
}

void ThreadPool::watch_for_starvation(SteadyTime now) {
  constexpr auto kSamplingPeriod = 5ms;
  Watch& watch = thread_watch;
  if (const unsigned epoch = epoch_; watch.epoch != epoch) watch = {.epoch = epoch};
  if (now < watch.next_sample) return;
  watch.next_sample = now + kSamplingPeriod;
  const std::optional<SchedulerTimes> times = scheduler_times();
  if (times && watch.meter.add_sample(*times)) starved_ = true;
}

}  // namespace oarlock
