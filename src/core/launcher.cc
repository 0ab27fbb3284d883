#include "core/launcher.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "core/check.h"

namespace oarlock {
namespace {

struct Variables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

constexpr const char* kSlurmLocalSizes = "SLURM_STEP_TASKS_PER_NODE";  // Such as "4(x2),3".

// Slurm comes last, since mpiexec may run inside one of its steps. A batch script has a
// SLURM_PROCID too, but belongs to no step.
constexpr std::array kLaunchers = {
    Variables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
              "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Variables{"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    Variables{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", kSlurmLocalSizes},
};

bool is_set(const char* name) { return std::getenv(name) != nullptr; }

int number_in(const char* name) {
  const char* found = std::getenv(name);
  const std::string_view text = found != nullptr ? found : "0";
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  check(error == std::errc() && end == text.end() && value >= 0, {},
        "the launcher's {}='{}' is not a count", name, text);
  return value;
}

int local_size_in(const char* name) {
  const char* text = std::getenv(is_set(name) ? name : kSlurmLocalSizes);
  return text != nullptr ? std::clamp<long>(std::strtol(text, nullptr, 10), 1, INT_MAX) : 1;
}

}  // namespace

LaunchedAs launched_as() {
  for (const Variables& names : kLaunchers) {
    if (!is_set(names.rank) || !is_set(names.size)) continue;
    const LaunchedAs found{number_in(names.rank), number_in(names.size),
                           number_in(is_set(names.local_rank) ? names.local_rank : "SLURM_LOCALID"),
                           local_size_in(names.local_size)};
    check(found.rank < found.size, {}, "the launcher's {}={} is not below its {}={}", names.rank,
          found.rank, names.size, found.size);
    return found;
  }
  return {};
}

}  // namespace oarlock
