// Reading a graph that another pass may be freeing.
#pragma once

#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "graph/node.h"

namespace oarlock {

// Keeps a node's edges and saved values alive. The last user frees them, if any user called
// release().
class NodeUse {
 public:
  explicit NodeUse(Node& node) : node_(&node) {
    if (!enter(node)) fail_released(node);
  }
  static std::optional<NodeUse> unless_released(Node& node) {
    if (!enter(node)) return std::nullopt;
    return NodeUse(&node);
  }
  NodeUse(NodeUse&& other) noexcept
      : node_(std::exchange(other.node_, nullptr)), release_(other.release_) {}
  ~NodeUse() {
    if (node_ == nullptr) return;
    uint32_t users = node_->users.load(std::memory_order_relaxed);
    while (!node_->users.compare_exchange_weak(users, (users - 1) | release_)) {
    }
    if (((users - 1) | release_) == Node::kReleased) clear_node(*node_);
  }

  Node& node() const { return *node_; }
  void release() { release_ = Node::kReleased; }

 private:
  explicit NodeUse(Node* entered) : node_(entered) {}

  static bool enter(Node& node) {
    uint32_t users = node.users.load(std::memory_order_relaxed);
    do {
      if ((users & Node::kReleased) != 0) return false;
    } while (!node.users.compare_exchange_weak(users, users + 1));
    return true;
  }
  [[noreturn]] static void fail_released(const Node& node);

  Node* node_;
  uint32_t release_ = 0;
};

struct NodesInUse {
  NodesInUse() = default;
  NodesInUse(NodesInUse&&) = default;
  // Leaves the oldest node first, since only the edges of newer nodes keep a node alive.
  ~NodesInUse() {
    while (!newest_first.empty()) newest_first.pop_back();
  }

  std::vector<NodeUse> newest_first;
};

inline bool is_released(const Node& node) { return (node.users & Node::kReleased) != 0; }

// The nodes under `roots`, along the edges that `follows` accepts, without the leaves'
// accumulators.
NodesInUse nodes_under(const std::vector<Edge>& roots, FunctionRef<bool(const Edge&)> follows);

}  // namespace oarlock
