#include "autograd/pruning.h"

#include <algorithm>
#include <queue>

namespace oarlock {
namespace {

// Every node under `roots` that is newer than `oldest`, newest first.
std::vector<Node*> nodes_above(const std::vector<Edge>& roots, uint64_t oldest) {
  std::priority_queue<std::pair<uint64_t, Node*>> queue;
  const auto visit = [&](const Edge& edge) {
    if (edge.node && edge.node->sequence > oldest && edge.node->op != nullptr) {
      queue.emplace(edge.node->sequence, edge.node.get());
    }
  };
  for (const Edge& root : roots) visit(root);
  std::vector<Node*> nodes;
  while (!queue.empty()) {
    Node* node = queue.top().second;
    queue.pop();
    if (!nodes.empty() && nodes.back() == node) continue;
    // Its edges are gone, so a target may lie behind it.
    if ((node->users & Node::kReleased) != 0) fail_released(*node);
    nodes.push_back(node);
    for (int i = 0; i < node->input_count; ++i) visit(node->inputs()[i].edge);
  }
  return nodes;
}

}  // namespace

void fail_released(const Node& node) {
  fail(ErrorKind::kFatal, node.op->name,
       "an earlier backward pass freed this part of the graph; call that one with "
       "retain_graph=True");
}

Pruning::Pruning(const std::vector<Edge>& roots, const std::vector<Edge>& targets,
                 std::vector<Edge> cuts)
    : cuts_(std::move(cuts)) {
  for (size_t i = 0; i < targets.size(); ++i) {
    const Edge& edge = targets[i];
    if (edge.node) targets_.push_back({edge.node->sequence, static_cast<int>(i)});
  }
  if (targets_.empty()) return;
  std::sort(targets_.begin(), targets_.end(),
            [](const Target& a, const Target& b) { return a.sequence < b.sequence; });

  const std::vector<Node*> nodes = nodes_above(roots, targets_.front().sequence);
  for (auto it = nodes.rbegin(); it != nodes.rend(); ++it) {
    Node& node = **it;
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
  return runs(*edge.node) || !targets_at(*edge.node).empty();
}

bool Pruning::runs(const Node& node) const {
  return std::binary_search(running_.begin(), running_.end(), node.sequence);
}

SmallVector<int, 4> Pruning::targets_at(const Node& node) const {
  auto it = std::partition_point(targets_.begin(), targets_.end(),
                                 [&](const Target& t) { return t.sequence < node.sequence; });
  SmallVector<int, 4> indices;
  for (; it != targets_.end() && it->sequence == node.sequence; ++it) indices.push_back(it->index);
  return indices;
}

}  // namespace oarlock
