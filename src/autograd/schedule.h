// The gradients that wait for their nodes, and the order in which those take their turns: newest
// first. That is a topological order, so no dependency counts are needed.
#pragma once

#include <queue>
#include <unordered_map>
#include <vector>

#include "autograd/accumulate.h"
#include "graph/node.h"

namespace oarlock {

struct Pending {
  Ref<Node> node;
  SmallVector<Tensor, 1> gradients;  // One per output; undefined if none came.
};

class Schedule {
 public:
  // Schedules each leaf's accumulator straight after the last node that contributes to it, so that
  // the leaf's hooks run early. That is its usual turn anyway, unless an older graph kept it alive.
  void hasten_leaves(const std::vector<Edge>& roots);

  // Visits the leaves that hasten_leaves() found, in no order. Call before the pass frees any.
  void for_each_leaf(void (*visit)(const Node&)) const {
    for (const auto& [leaf, turn] : leaf_turns_) visit(*leaf);
  }

  bool empty() const { return queue_.empty(); }

  // The node's hint says where its entry is. Another pass may have overwritten the hint; that costs
  // a second entry, which pop() merges.
  void deliver(const Edge& edge, Tensor gradient) {
    Node& node = *edge.node;
    uint32_t index = node.hint.load(std::memory_order_relaxed);
    if (index >= entries_.size() || entries_[index].node.get() != &node) {
      if (vacant_.empty()) {
        vacant_.push_back(entries_.size());
        entries_.emplace_back();
      }
      index = vacant_.back();
      vacant_.pop_back();
      entries_[index].node = edge.node;
      entries_[index].gradients.resize(node.output_count);
      node.hint.store(index, std::memory_order_relaxed);
      Turn turn = turn_of(node);
      turn.entry = index;
      queue_.push(turn);
    }
    if (gradient.defined()) add_gradient(entries_[index].gradients[edge.slot], std::move(gradient));
  }

  Pending pop() {
    Pending pending = pop_entry();
    while (!empty() && entries_[queue_.top().entry].node.get() == pending.node.get()) {
      Pending twin = pop_entry();
      for (int i = 0; i < twin.gradients.size(); ++i) {
        if (twin.gradients[i].defined()) {
          add_gradient(pending.gradients[i], std::move(twin.gradients[i]));
        }
      }
    }
    return pending;
  }

 private:
  // The greatest turn runs first.
  struct Turn {
    uint64_t sequence;
    uint32_t rank = UINT32_MAX;  // For a hastened leaf: its position among that node's inputs.
    uint32_t entry = 0;

    bool operator<(const Turn& other) const {
      return sequence != other.sequence ? sequence < other.sequence : rank < other.rank;
    }
  };

  Turn turn_of(const Node& node) const {
    return node.leaf && !leaf_turns_.empty() ? leaf_turns_.at(&node) : Turn{node.sequence};
  }

  Pending pop_entry() {
    const uint32_t index = queue_.top().entry;
    queue_.pop();
    vacant_.push_back(index);
    return std::move(entries_[index]);
  }

  std::vector<Pending> entries_;
  std::vector<uint32_t> vacant_;
  std::priority_queue<Turn> queue_;
  std::unordered_map<const Node*, Turn> leaf_turns_;
};

}  // namespace oarlock
