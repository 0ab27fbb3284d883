#include "autograd/pruning.h"

#include <algorithm>

#include "autograd/node_use.h"

namespace oarlock {

Pruning::Pruning(const std::vector<Edge>& roots, const std::vector<Edge>& targets,
                 std::vector<Edge> cuts)
    : cuts_(std::move(cuts)) {
  for (size_t i = 0; i < targets.size(); ++i) {
    const Edge& edge = targets[i];
    if (edge.node) targets_.push_back({edge.node->sequence, edge.slot, static_cast<int>(i)});
  }
  if (targets_.empty()) return;
  std::sort(targets_.begin(), targets_.end(),
            [](const Target& a, const Target& b) { return a.sequence < b.sequence; });

  // This fails at a freed node: its edges are gone, so a target may lie behind it.
  const NodesInUse nodes = nodes_above(roots, targets_.front().sequence);
  for (auto it = nodes.newest_first.rbegin(); it != nodes.newest_first.rend(); ++it) {
    Node& node = it->node();
    const auto is_wanted = [&](const NodeInput& input) { return wants(input.edge); };
    if (std::any_of(node.inputs(), node.inputs() + node.input_count, is_wanted)) {
      running_.push_back(node.sequence);
    }
  }
}

bool Pruning::wants(const Edge& edge) const {
  if (!edge.node) return false;
  for (const Edge& cut : cuts_) {
    if (cut.node.get() == edge.node.get() && cut.slot == edge.slot) return false;
  }
  return runs(*edge.node) || std::ranges::any_of(targets_of(*edge.node), [&](const Target& target) {
           return target.slot == edge.slot;
         });
}

bool Pruning::runs(const Node& node) const {
  return std::binary_search(running_.begin(), running_.end(), node.sequence);
}

SmallVector<int, 4> Pruning::targets_at(const Node& node) const {
  SmallVector<int, 4> indices;
  for (const Target& target : targets_of(node)) indices.push_back(target.index);
  return indices;
}

std::span<const Pruning::Target> Pruning::targets_of(const Node& node) const {
  const auto first = std::ranges::lower_bound(targets_, node.sequence, {}, &Target::sequence);
  auto last = first;
  while (last != targets_.end() && last->sequence == node.sequence) ++last;
  return {first, last};
}

}  // namespace oarlock
