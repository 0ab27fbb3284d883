// The cores that this process may use: its CPU quota, and the places that OMP_PROC_BIND and
// OMP_PLACES bind threads to.
#pragma once

#include <string>
#include <vector>

namespace oarlock {

// How many cores' worth of time the process's cgroups allow, of version 1 or 2; infinity if they
// set no limit. /proc and the cgroup mounts are looked for under `root`.
double cpu_quota(const std::string& root = "");

// The cores that the process's threads may run on, in order. Under binding, that is more than the
// calling thread's affinity, since OpenMP pins the thread that loads it.
std::vector<int> allowed_cores();

// Under binding, pins the calling thread to the place of thread `index` of `count`. Each rank on a
// host counts from a place of its own.
void bind_thread(int index, int count);
// Under binding, lets the calling thread run on all allowed cores.
void unbind_thread();

// Moves the calling thread to another of its cores if it runs on `core`. Its affinity stays.
void move_off_core(int core);

}  // namespace oarlock
