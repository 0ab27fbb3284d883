// The gradient of a leaf, and the node that adds to it: its accumulator.
#pragma once

#include <algorithm>

#include "graph/node.h"

namespace oarlock {
namespace detail {

// The intervals of node sequences in which a leaf had an accumulator. Only a node that was made in
// one can lead to the leaf; of a node whose edges were freed, nothing more is known. The last two
// intervals are exact, and older ones merge into one.
class LeafUse {
 public:
  void begin(uint64_t sequence);
  void end(uint64_t sequence) { latest_.last = sequence; }

  uint64_t first() const { return std::min({older_.first, previous_.first, latest_.first}); }
  bool covers(uint64_t sequence) const;

 private:
  struct Interval {
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
  };
  Interval latest_, previous_, older_;
};

// Holds a leaf's gradient. The leaf and its accumulator share the slot, and neither owns the other.
// mutex_of() the slot guards it.
struct GradSlot : Counted {
  Tensor grad;
  LazyExtras extras;
  Node* accumulator = nullptr;  // Not owned; alive while some graph uses the leaf.
  LeafUse use;
  // The static call that touched the gradient last, if any, and how often that has changed.
  const void* holder = nullptr;
  uint32_t handovers = 0;
  // For the debugging tools: where the leaf was last used, and where the result was then detached.
  OriginId last_use = 0;
  OriginId cut = 0;
  int32_t shard_group = -1;  // The communicator whose ranks hold the leaf's other parts, if any.
  bool last_use_was_recorded = false;
  bool cleared = false;   // The gradient reads as zeros, and the next one replaces it.
  bool orphaned = false;  // The leaf has been destroyed.
  bool is_wide = false;   // The leaf has 16 bits, but its gradient is kept in float32.
};

}  // namespace detail

using detail::GradSlot;

// Both make their result on first use.
GradSlot& grad_slot_of(const Tensor& leaf);
Ref<Node> accumulator_of(GradSlot& slot);

// Call when an accumulator is about to be destroyed.
void retire_accumulator(const Node& accumulator) noexcept;

}  // namespace oarlock
