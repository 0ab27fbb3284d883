#include "core/cores.h"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>

#include "core/launcher.h"
#include "oarlock/error.h"

namespace oarlock {
namespace {

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

// The process's group in the unified hierarchy, or in that of version 1's CPU controller.
std::string own_cgroup(const std::string& root, bool is_unified) {
  std::ifstream lines(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (is_unified ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return {};
}

// "max" and -1 mean no limit.
double quota_in(const std::string& folder, bool is_unified) {
  double quota = 0;
  double period = 0;
  if (is_unified) {
    std::ifstream(folder + "/cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : HUGE_VAL;
}

int place_count() { return omp_get_proc_bind() == omp_proc_bind_false ? 0 : omp_get_num_places(); }

cpu_set_t cores_of_places(int first, int count) {
  cpu_set_t cores{};
  for (int place = first; place < first + count; ++place) {
    std::vector<int> ids(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cores);
  }
  return cores;
}

// Errors are ignored, since a wrong affinity costs only speed.
void set_affinity(const cpu_set_t& cores) { sched_setaffinity(0, sizeof(cores), &cores); }

}  // namespace

double cpu_quota(const std::string& root) {
  double least = HUGE_VAL;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string skipped, top, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> mount_point;
    std::istringstream(line.substr(separator)) >> skipped >> type >> skipped >> options;
    const bool is_unified = type == "cgroup2";
    if (!is_unified && !lists_cpu(options)) continue;
    // A container's mount shows only the groups below `top`. Every ancestor's quota holds too.
    std::string group = own_cgroup(root, is_unified) + "/";
    if (!top.ends_with('/')) top += '/';
    group = group.starts_with(top) ? group.substr(top.size() - 1) : "/";
    mount_point.insert(0, root);
    while (!group.empty()) {
      group.erase(group.rfind('/'));
      least = std::min(least, quota_in(mount_point + group, is_unified));
    }
  }
  return least;
}

std::vector<int> allowed_cores() {
  cpu_set_t set = cores_of_places(0, place_count());
  const bool is_known = place_count() > 0 || sched_getaffinity(0, sizeof(set), &set) == 0;
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!is_known || CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

void bind_thread(int index, int count) {
  const int places = place_count();
  if (places == 0) return;
  LaunchedAs rank;
  try {
    rank = launched_as();
  } catch (const Error&) {  // Joining the job reports this error.
  }
  const int64_t ranks = std::max(rank.local_size, rank.local_rank + 1);
  int64_t offset = index;
  if (omp_get_proc_bind() == omp_proc_bind_master) {
    offset = 0;
  } else if (omp_get_proc_bind() == omp_proc_bind_spread) {
    offset = std::max<int64_t>(index, index * places / ranks / count);
  }
  set_affinity(cores_of_places((places * int64_t{rank.local_rank} / ranks + offset) % places, 1));
}

void unbind_thread() {
  if (const int places = place_count(); places > 0) set_affinity(cores_of_places(0, places));
}

void move_off_core(int core) {
  cpu_set_t own;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof(own), &own) != 0) return;
  cpu_set_t others = own;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) == 0) return;
  set_affinity(others);
  set_affinity(own);
}

}  // namespace oarlock
