// What mpiexec or srun tells a process through its environment, before any rank has met another.
#pragma once

namespace oarlock {

struct LaunchedAs {
  int rank = 0;
  int size = 1;
  int local_rank = 0;  // Among the ranks of its host.
  int local_size = 1;  // Under Slurm, that of the first host.
};
LaunchedAs launched_as();

}  // namespace oarlock
