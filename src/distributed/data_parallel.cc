// Setting up data parallelism: the ranks agree on the model, and get a communicator for it.
#include "oarlock/distributed/data_parallel.h"

#include <algorithm>
#include <map>

#include "distributed/launch.h"
#include "distributed/reducer.h"
#include "distributed/shards.h"

namespace oarlock::distributed {
namespace {

constexpr const char* kName = "DataParallel";

std::string describe(const DataParallel::Named& tensors, const DataParallelOptions& options) {
  std::string lines =
      fmt::format("buckets of {} and {} bytes\nfind_unused_parameters={}\n", options.bucket_bytes,
                  options.last_bucket_bytes, options.find_unused_parameters);
  for (const auto& [name, x] : tensors) {
    lines += fmt::format("'{}' as {} {}{}\n", name, x.dtype(), x.shape(),
                         x.place().is_cpu() ? "" : " on a device");
  }
  return lines;
}

void refuse_shards_within(const DataParallel::Named& parameters, const Communicator& group) {
  for (const auto& [name, parameter] : parameters) {
    const Communicator* holders = shard_group_of(parameter);
    if (holders == nullptr) continue;
    const auto is_member = [&](int rank) { return std::ranges::binary_search(group.ranks, rank); };
    check(std::ranges::count_if(holders->ranks, is_member) == 1, kName,
          "'{}' is split between ranks of {}; give it a group of ranks that hold the same part",
          name, group.name);
  }
}

// Buckets start at different moments on different ranks, so they cannot share an order with other
// collectives. A communicator is reused once every rank has dropped its last model.
std::shared_ptr<Reducer> make_reducer(const DataParallelOptions& options) {
  struct Channel {
    Communicator* communicator;
    std::weak_ptr<Reducer> user;
  };
  static auto* const kChannels = new std::map<const Communicator*, std::vector<Channel>>;
  const Communicator& group = options.group.communicator();
  std::vector<Channel>& channels = (*kChannels)[&group];
  std::vector<int64_t> is_taken(channels.size() + 1);
  for (size_t i = 0; i < channels.size(); ++i) is_taken[i] = channels[i].user.expired() ? 0 : 1;
  is_taken = largest_over_ranks(is_taken, options.group);
  const size_t free = std::ranges::find(is_taken, 0) - is_taken.begin();
  if (free == channels.size()) {
    Communicator twin = group;
    twin.name = fmt::format("DataParallel {} of {}", free, group.name);
    twin.may_be_checked = false;
    channels.push_back({&open_communicator(twin)});
  }
  auto reducer = std::make_shared<Reducer>(options, Group(*channels[free].communicator));
  channels[free].user = reducer;
  return reducer;
}

}  // namespace

DataParallel::DataParallel(const Named& parameters, const Named& buffers,
                           const DataParallelOptions& options) {
  check(options.bucket_bytes > 0 && options.last_bucket_bytes > 0, kName,
        "the sizes of buckets must be positive, got {} and {} bytes", options.bucket_bytes,
        options.last_bucket_bytes);
  const Communicator& group = communicator_of(options.group, kName);
  reducer_ = make_reducer(options);
  if (group.size() == 1) return;
  refuse_shards_within(parameters, group);
  Named all = parameters;
  all.insert(all.end(), buffers.begin(), buffers.end());
  require_agreement(describe(all, options), options.group, kName);
  for (const auto& [name, x] : all) broadcast(x, group.ranks[0], {options.group});
  follow_casts(parameters);
}

bool DataParallel::set_syncing(bool syncs) { return std::exchange(reducer_->syncs, syncs); }

void DataParallel::mark_forward(const std::vector<Tensor>& outputs) {
  reducer_->mark_forward(outputs);
}

void DataParallel::follow_casts(const Named& parameters) { reducer_->watch(parameters); }

std::span<const Tensor> DataParallel::held_parameters() const {
  return reducer_.use_count() == 1 ? reducer_->parameters() : std::span<const Tensor>();
}

}  // namespace oarlock::distributed
