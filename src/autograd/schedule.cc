#include "autograd/schedule.h"

#include "autograd/node_use.h"

namespace oarlock {

void Schedule::hasten_leaves(const std::vector<Edge>& roots) {
  const auto follow = [&](const Edge& edge, uint64_t sequence, size_t rank) {
    if (edge.node && edge.node->leaf) {
      leaf_turns_.insert_or_assign(edge.node.get(), Turn{sequence, static_cast<uint32_t>(rank)});
    }
  };
  for (size_t i = 0; i < roots.size(); ++i) follow(roots[i], UINT64_MAX, i);
  const NodesInUse nodes = nodes_under(roots, [](const Edge&) { return true; });
  for (const NodeUse& use : nodes.newest_first) {
    Node& node = use.node();
    for (int i = node.input_count - 1; i >= 0; --i) follow(node.inputs()[i].edge, node.sequence, i);
  }
}

}  // namespace oarlock
