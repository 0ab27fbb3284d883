#include "autograd/pruning.h"

#include <algorithm>

#include "autograd/failure.h"
#include "autograd/node_use.h"
#include "graph/leaf.h"

namespace oarlock {
namespace {

bool contains(const std::vector<Edge>& edges, const Edge& edge) {
  return std::ranges::any_of(edges, [&](const Edge& other) {
    return other.node.get() == edge.node.get() && other.slot == edge.slot;
  });
}

// The intervals in which a node that leads to `target` can have been made.
detail::LeafUse use_of(const Node& target) {
  if (target.leaf) {
    const std::lock_guard lock(mutex_of(target.leaf.get()));
    return target.leaf->use;
  }
  detail::LeafUse use;
  use.begin(target.sequence);
  return use;
}

// A freed node has no edges, so going on without it could leave out a part of a gradient.
void check_hides_no_target(const Node& freed, const std::vector<Edge>& targets) {
  for (size_t i = 0; i < targets.size(); ++i) {
    if (!targets[i].node || !use_of(*targets[i].node).covers(freed.sequence)) continue;
    fail(ErrorKind::kFatal, freed.name(),
         "an earlier backward pass freed this part of the graph, and input {} may lie behind it; "
         "call that pass with retain_graph=True, or detach this result if it is meant as a constant"
         "\n{}",
         i, describe_failed(freed));
  }
}

}  // namespace

Pruning::Pruning(const std::vector<Edge>& roots, const std::vector<Edge>& targets,
                 std::vector<Edge> cuts)
    : cuts_(std::move(cuts)), has_used_sibling_(targets.size()) {
  uint64_t oldest = UINT64_MAX;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Edge& edge = targets[i];
    if (!edge.node) continue;
    targets_.push_back({edge.node->sequence, edge.slot, static_cast<int>(i)});
    oldest = std::min(oldest, use_of(*edge.node).first());
  }
  if (targets_.empty()) return;
  std::sort(targets_.begin(), targets_.end(),
            [](const Target& a, const Target& b) { return a.sequence < b.sequence; });

  const NodesInUse nodes = nodes_under(roots, [&](const Edge& edge) {
    if (edge.node->sequence <= oldest) return false;
    if (contains(cuts_, edge) && !contains(roots, edge)) return false;
    if (!is_released(*edge.node)) return true;
    check_hides_no_target(*edge.node, targets);
    return false;
  });
  for (const Edge& root : roots) note_use(root);
  for (auto it = nodes.newest_first.rbegin(); it != nodes.newest_first.rend(); ++it) {
    Node& node = it->node();
    for (const NodeInput& input : std::span(node.inputs(), node.input_count)) note_use(input.edge);
    const auto is_wanted = [&](const NodeInput& input) { return wants(input.edge); };
    if (std::any_of(node.inputs(), node.inputs() + node.input_count, is_wanted)) {
      running_.push_back(node.sequence);
    }
  }
}

void Pruning::note_use(const Edge& edge) {
  if (!edge.node || edge.node->output_count < 2) return;
  for (const Target& target : targets_of(*edge.node)) {
    if (target.slot != edge.slot) has_used_sibling_[target.index] = true;
  }
}

bool Pruning::wants(const Edge& edge) const {
  if (!edge.node || contains(cuts_, edge)) return false;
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
