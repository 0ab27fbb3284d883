// Joining and leaving the job, and the table of communicators.
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <numeric>

#include "backends/collectives/faults.h"
#include "backends/collectives/progress.h"
#include "backends/collectives/transport.h"
#include "core/cores.h"
#include "core/launcher.h"
#include "core/locks.h"
#include "core/parallel.h"
#include "dispatch/execute.h"

namespace oarlock::distributed {
namespace {

// mutex_of() guards it. Never destroyed: ranks meet once more while the process exits.
auto* const channels = new std::deque<Channel>;
std::atomic<bool> is_joined = false;
std::atomic<bool> was_forked = false;

Channel& add_channel(Communicator description, void* native) {
  const std::lock_guard lock(mutex_of(channels));
  description.number = static_cast<int>(channels->size());
  channels->push_back({std::move(description), native});
  return channels->back();
}

// Each core counts for as many ranks as may run on it, so this holds however they are bound. The
// ranks of a host are taken to share one CPU quota.
void share_cores(const Channel& host) {
  constexpr int kRanks = CPU_SETSIZE;  // The cell after those of the cores counts the ranks.
  const std::vector<int> own = allowed_cores();
  const Shape shape = {kRanks + 1};
  const Tensor uses = make_host_tensor(shape, kInt32);
  const Tensor users = make_host_tensor(shape, kInt32);
  std::fill_n(host_data<int32_t>(uses), kRanks, 0);
  for (const int core : own) host_data<int32_t>(uses)[core] = 1;
  host_data<int32_t>(uses)[kRanks] = 1;
  run_on_host({{.kind = Collective::kAllReduce,
                .communicator = host.number,
                .dtype = static_cast<int64_t>(kInt32)},
               shape},
              uses, users, "init_parallel_env");
  double share = 1e-6;
  for (const int core : own) share += 1.0 / host_data<int32_t>(users)[core];
  share = std::min(share, cpu_quota() / host_data<int32_t>(users)[kRanks]);
  limit_default_threads(static_cast<int>(share));
}

void leave(int exit_status, void* farewell) {
  if (was_forked) return;
  if (exit_status != 0) {
    std::fflush(nullptr);
    const auto lock = lock_transport();
    end_job(fmt::format("has failed, and {}", describe_activity()), exit_status);
  }
  try {
    wait_for_all_exchanges();
    const Channel& channel = *static_cast<Channel*>(farewell);
    run_on_host({{.kind = Collective::kBarrier, .communicator = channel.number}}, {}, {},
                std::string(kFarewell));
    stop_progress();
    const Alarm alarm(channel.seconds_allowed(), "leave the job");
    require(transport().leave(), "leave the job");
  } catch (const Error& error) {
    const auto lock = lock_transport();
    end_job(fmt::format("could not finish: {}", error.what()), 1);
  }
}

void join() {
  const LaunchedAs launched = launched_as();
  Communicator all{
      .name = "group 0", .ranks = std::vector<int>(launched.size), .rank = launched.rank};
  std::iota(all.ranks.begin(), all.ranks.end(), 0);
  if (launched.size == 1) {
    add_channel(all, nullptr);
    return;
  }
  OarlockJob job{.size = sizeof(OarlockJob)};
  {
    const Alarm alarm(static_cast<double>(flags::collective_timeout), "call init_parallel_env");
    require(transport().join(&job), "join the job");
  }
  if (job.rank_count != launched.size || job.rank != launched.rank) {
    fail(ErrorKind::kPreconditionNotMet, "init_parallel_env",
         "the launcher made this rank {} of {}, but MPI says {} of {}; use the mpiexec of the MPI "
         "that Oarlock was built with, or give srun its --mpi option",
         launched.rank, launched.size, job.rank, job.rank_count);
  }
  pthread_atfork(nullptr, nullptr, [] { was_forked = true; });
  add_channel(all, job.all_ranks);
  print_last_words_on_termination();
  // With a communicator of its own, a rank that ends early cannot meet another's collective.
  on_exit(leave, &open_communicator(all));
  start_progress();
  share_cores(add_channel({}, job.host_ranks));
}

}  // namespace

bool has_joined() { return is_joined; }

Communicator& all_ranks() {
  if (!is_joined) {
    const LongKernelScope unlocked;
    static std::mutex joining;
    const std::lock_guard lock(joining);
    if (!is_joined) join();
    is_joined = true;
  }
  return communicator_at(0);
}

Communicator& communicator_at(int64_t number) {
  if (was_forked) {
    fail(ErrorKind::kUnavailable, {},
         "a process that a rank has forked, such as a DataLoader's worker, is no rank itself");
  }
  const std::lock_guard lock(mutex_of(channels));
  return (*channels)[number];
}

Communicator& open_communicator(Communicator description) {
  const auto own = std::ranges::find(description.ranks, communicator_at(0).rank);
  const bool is_member = own != description.ranks.end();
  description.rank = is_member ? static_cast<int>(own - description.ranks.begin()) : -1;
  void* native = nullptr;
  if (is_member && description.size() > 1) {
    const LongKernelScope unlocked;
    const Alarm alarm(static_cast<double>(flags::collective_timeout), "make " + description.name);
    const auto lock = lock_transport();
    require(transport().create_communicator(description.ranks.data(), description.size(), &native),
            "make a communicator");
  }
  return add_channel(std::move(description), native);
}

}  // namespace oarlock::distributed
