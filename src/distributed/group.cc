#include "oarlock/distributed/group.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/launcher.h"
#include "distributed/launch.h"

namespace oarlock::distributed {

void init_parallel_env() { all_ranks(); }
bool is_initialized() { return has_joined(); }
int get_rank() { return launched_as().rank; }
int get_world_size() { return launched_as().size; }
int get_local_rank() { return launched_as().local_rank; }

Communicator& Group::communicator() const {
  return communicator_ != nullptr ? *communicator_ : all_ranks();
}
int Group::id() const { return communicator().id; }
const std::vector<int>& Group::ranks() const { return communicator().ranks; }
int Group::rank() const { return communicator().rank; }

Group new_group(std::vector<int> ranks, std::optional<double> timeout) {
  constexpr const char* kName = "new_group";
  static int made = 0;
  std::ranges::sort(ranks);
  const std::string listed = fmt::format("[{}]", fmt::join(ranks, ", "));
  require_agreement("the ranks " + listed, {}, kName);
  check(!ranks.empty() && ranks.front() >= 0 && ranks.back() < all_ranks().size(), kName,
        "needs some of the ranks 0 to {}, got {}", all_ranks().size() - 1, listed);
  check(std::ranges::adjacent_find(ranks) == ranks.end(), kName, "a rank repeats in {}", listed);
  check(!timeout || (*timeout > 0 && std::isfinite(*timeout)), kName,
        "the timeout must be positive, got {} s", timeout.value_or(0));
  ++made;
  return Group(open_communicator(
      {.id = made, .name = fmt::format("group {}", made), .ranks = ranks, .timeout = timeout}));
}

}  // namespace oarlock::distributed
