#include "autograd/node_use.h"

#include <queue>

#include "autograd/failure.h"

namespace oarlock {

void NodeUse::fail_released(const Node& node) {
  fail(ErrorKind::kFatal, node.name(),
       "an earlier backward pass freed this part of the graph; call that one with "
       "retain_graph=True\n{}",
       describe_failed(node));
}

NodesInUse nodes_under(const std::vector<Edge>& roots, FunctionRef<bool(const Edge&)> follows) {
  std::priority_queue<std::pair<uint64_t, Node*>> queue;
  const auto visit = [&](const Edge& edge) {
    if (edge.node && !edge.node->leaf && follows(edge)) {
      queue.emplace(edge.node->sequence, edge.node.get());
    }
  };
  for (const Edge& root : roots) visit(root);
  NodesInUse nodes;
  for (const Node* previous = nullptr; !queue.empty();) {
    Node* node = queue.top().second;
    queue.pop();
    if (std::exchange(previous, node) == node) continue;
    nodes.newest_first.emplace_back(*node);
    for (int i = 0; i < node->input_count; ++i) visit(node->inputs()[i].edge);
  }
  return nodes;
}

}  // namespace oarlock
