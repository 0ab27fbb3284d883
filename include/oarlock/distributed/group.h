// The processes of a job, called ranks, and groups of them.
#pragma once

#include <optional>
#include <vector>

namespace oarlock::distributed {

class Communicator;

// Joins the other ranks that mpiexec or srun started. Without a launcher there is one rank. The
// first use of a group does it too.
void init_parallel_env();
bool is_initialized();

// These three do not wait for the other ranks.
int get_rank();
int get_world_size();
// Among the ranks of this host.
int get_local_rank();

// Ranks that communicate. They must all call its collectives in one order, from one thread at a
// time.
class Group {
 public:
  // All ranks.
  Group() = default;
  explicit Group(Communicator& communicator) : communicator_(&communicator) {}

  // 0 for all ranks; new_group counts on from 1.
  int id() const;
  // The members' ranks in the job, ascending.
  const std::vector<int>& ranks() const;
  int size() const { return static_cast<int>(ranks().size()); }
  // This process's position among them, or -1.
  int rank() const;

  Communicator& communicator() const;

 private:
  Communicator* communicator_ = nullptr;
};

// Every rank of the job calls this with the same `ranks`, whether it is one of them or not. The
// timeout is in seconds, and replaces FLAGS_collective_timeout. A group lasts as long as the job.
Group new_group(std::vector<int> ranks, std::optional<double> timeout = {});

}  // namespace oarlock::distributed
