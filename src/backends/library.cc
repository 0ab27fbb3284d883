#include "backends/library.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace oarlock {
namespace {

std::atomic<int> forks = 0;  // Those under way.
std::atomic<int> calls = 0;
std::atomic<int> loads = 0;
std::atomic<bool> inherited_a_load = false;

void pause_briefly() { std::this_thread::sleep_for(std::chrono::microseconds(100)); }

// A thread counts itself and then looks for a fork, and a fork does the reverse, so at least one
// sees the other.
void enter(std::atomic<int>& count) {
  while (true) {
    while (forks != 0) pause_briefly();
    ++count;
    if (forks == 0) return;
    --count;
  }
}

// Set by the forking thread, since `loads` also counts a thread that is about to back off.
constinit thread_local bool gave_up_on_load = false;

// The wait for a load has an end: before glibc 2.36, a library that registers fork handlers as it
// loads is itself waiting for this fork.
void before_fork() {
  ++forks;
  while (calls != 0) pause_briefly();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(2);
  gave_up_on_load = false;
  while (loads != 0 && !gave_up_on_load) {
    pause_briefly();
    gave_up_on_load = std::chrono::steady_clock::now() > deadline;
  }
}

void in_child() {
  if (gave_up_on_load) inherited_a_load = true;
  forks = calls = loads = 0;
}

[[gnu::constructor]] void guard_forks() { wait_for_libraries_at_fork(); }

}  // namespace

LibraryCall::LibraryCall() : previous_threads_(omp_get_max_threads()) {
  enter(calls);
  omp_set_num_threads(1);
}

LibraryCall::~LibraryCall() {
  omp_set_num_threads(previous_threads_);
  --calls;
}

void run_library_load(FunctionRef<void()> load) {
  if (inherited_a_load) return;
  enter(loads);
  struct Leave {
    ~Leave() { --loads; }
  } const leave;
  load();
}

// The handlers that were registered last run first.
void wait_for_libraries_at_fork() {
  pthread_atfork(
      before_fork, [] { --forks; }, in_child);
}

}  // namespace oarlock
