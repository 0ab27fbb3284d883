#include "graph/leaf.h"

namespace oarlock {
namespace {

// Fails if the count has reached zero, and another thread is about to destroy the node.
bool try_retain(Node* node) {
  uint32_t count = node->references.load(std::memory_order_relaxed);
  while (count != 0 && !node->references.compare_exchange_weak(count, count + 1)) {
  }
  return count != 0;
}

}  // namespace

void detail::LeafUse::begin(uint64_t sequence) {
  older_ = {std::min(older_.first, previous_.first), previous_.last};
  previous_ = {latest_.first, std::min(latest_.last, sequence)};
  latest_ = {sequence, UINT64_MAX};
}

bool detail::LeafUse::covers(uint64_t sequence) const {
  const auto holds = [&](Interval in) { return in.first < sequence && sequence <= in.last; };
  return holds(latest_) || holds(previous_) || holds(older_);
}

void detail::retain(GradSlot* slot) noexcept { slot->retain(); }

void detail::release(GradSlot* slot) noexcept {
  if (slot->drop()) delete slot;
}

// A gradient made under create_graph leads back to the accumulator. Dropping it breaks that cycle.
void detail::orphan(GradSlot* slot) noexcept {
  Tensor gradient;  // Freed after the lock.
  const std::lock_guard lock(mutex_of(slot));
  slot->orphaned = true;
  gradient = std::move(slot->grad);
}

bool Tensor::is_leaf() const { return !requires_grad(*this) || !impl().node; }

GradSlot& grad_slot_of(const Tensor& leaf) {
  Ref<GradSlot>& slot = leaf.impl().grad_slot;
  if (!slot) slot = Ref<GradSlot>::adopt(new GradSlot);
  return *slot;
}

// A pass runs the newest node first. An accumulator that is made just before the first node that
// uses its leaf therefore runs just after its last contribution.
Ref<Node> accumulator_of(GradSlot& slot) {
  const std::lock_guard lock(mutex_of(&slot));
  if (slot.accumulator != nullptr && try_retain(slot.accumulator)) {
    return Ref<Node>::adopt(slot.accumulator);
  }
  Ref<Node> node = make_node(0, 0, {});
  node->output_count = 1;
  node->sequence = next_sequence();
  node->leaf = Ref<GradSlot>::share(&slot);
  slot.accumulator = node.get();
  slot.use.begin(node->sequence);
  return node;
}

void retire_accumulator(const Node& accumulator) noexcept {
  GradSlot& slot = *accumulator.leaf;
  const std::lock_guard lock(mutex_of(&slot));
  if (slot.accumulator != &accumulator) return;  // Another thread has made a new one.
  slot.accumulator = nullptr;
  slot.use.end(latest_sequence());
}

}  // namespace oarlock
