#include "distributed/shards.h"

#include "distributed/launch.h"
#include "graph/leaf.h"
#include "lazy/context.h"
#include "oarlock/distributed/model_parallel.h"
#include "ops/common.h"

namespace oarlock::distributed {

void mark_as_shard(const Tensor& parameter, const Group& group) {
  const Communicator& communicator = communicator_of(group, "mark_as_shard");
  if (communicator.size() == 1 || shard_group_of(parameter) == &communicator) return;
  check(parameter.is_leaf(), "mark_as_shard", "needs a parameter, and this tensor was computed");
  grad_slot_of(parameter).shard_group = communicator.number;
  advance_trace_epoch();
}

bool is_shard(const Tensor& parameter) { return shard_group_of(parameter) != nullptr; }

const Communicator* shard_group_of(const Tensor& parameter) {
  const GradSlot* slot = parameter.defined() ? parameter.impl().grad_slot.get() : nullptr;
  return slot != nullptr && slot->shard_group >= 0 ? &communicator_at(slot->shard_group) : nullptr;
}

Tensor split_like(const Tensor& parameter, const Tensor& gradient) {
  const Communicator* group = shard_group_of(parameter);
  if (group == nullptr) return gradient;
  Tensor marked = make_alias(gradient);
  grad_slot_of(marked).shard_group = group->number;
  return marked;
}

const Tensor& ShardedSum::subtotal_for(const Tensor& parameter, Place place) {
  const Communicator* group = shard_group_of(parameter);
  Tensor& subtotal = subtotals_[{group != nullptr ? group->number : -1, place.id}];
  if (!subtotal.defined()) subtotal = empty_on(place, {}, kFloat64).copy_(0);
  return subtotal;
}

Tensor ShardedSum::total() const {
  Tensor total;
  for (const auto& [key, subtotal] : subtotals_) {
    const Tensor term =
        key.first < 0 ? subtotal : sum_to_shared(subtotal, Group(communicator_at(key.first)));
    total = total.defined() ? total + term : term;
  }
  return total;
}

}  // namespace oarlock::distributed
