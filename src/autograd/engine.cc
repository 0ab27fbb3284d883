// The backward pass. Nodes run newest first, which is a topological order, so a node has all of
// its gradients when its turn comes and no dependency counts are needed. All state of a pass lives
// in its Pass object: an exception or a nested pass leaves nothing behind on the nodes.
#include <algorithm>
#include <queue>
#include <unordered_set>

#include "autograd/accumulate.h"
#include "autograd/pruning.h"
#include "dispatch/autotune.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// Keeps a node's saved values alive while its rule runs. The last user out frees them, if asked.
class NodeUse {
 public:
  explicit NodeUse(Node& node) : node_(node) {
    uint32_t users = node.users.load(std::memory_order_relaxed);
    do {
      if ((users & Node::kReleased) != 0) fail_released(node);
    } while (!node.users.compare_exchange_weak(users, users + 1));
  }
  NodeUse(const NodeUse&) = delete;
  NodeUse& operator=(const NodeUse&) = delete;
  ~NodeUse() {
    uint32_t users = node_.users.load(std::memory_order_relaxed);
    while (!node_.users.compare_exchange_weak(users, (users - 1) | release_)) {
    }
    if (((users - 1) | release_) == Node::kReleased) clear_node(node_);
  }

  void release() { release_ = Node::kReleased; }

 private:
  Node& node_;
  uint32_t release_ = 0;
};

class Pass {
 public:
  Pass(bool create_graph, bool retain_graph)
      : create_graph_(create_graph), retain_graph_(retain_graph), mode_(create_graph) {}

  // Accumulates into every leaf.
  void run_to_leaves(const std::vector<Edge>& roots, std::vector<Tensor> seeds) {
    for (size_t i = 0; i < roots.size(); ++i) deliver(roots[i], std::move(seeds[i]));
    while (!queue_.empty()) {
      Pending pending = pop();
      if (pending.node->leaf) {
        accumulate_into_leaf(*pending.node->leaf, std::move(pending.gradients[0]));
      } else {
        run_rule(pending, nullptr);
      }
    }
  }

  // Returns the gradient that arrives at each target.
  std::vector<Tensor> run_to_targets(const std::vector<Edge>& roots, std::vector<Tensor> seeds,
                                     const std::vector<Edge>& targets, const Pruning& pruning) {
    for (size_t i = 0; i < roots.size(); ++i) deliver(roots[i], std::move(seeds[i]));
    std::vector<Tensor> results(targets.size());
    while (!queue_.empty()) {
      Pending pending = pop();
      for (const int i : pruning.targets_at(*pending.node)) {
        results[i] = pending.gradients[targets[i].slot];
      }
      if (pruning.runs(*pending.node)) run_rule(pending, &pruning);
    }
    return results;
  }

 private:
  struct Pending {
    Ref<Node> node;
    SmallVector<Tensor, 1> gradients;  // One per output.
  };

  // The node's hint says where its entry is. Another pass may have spoilt the hint; that costs a
  // second entry, which pop() merges.
  void deliver(const Edge& edge, Tensor gradient) {
    if (!edge.node) return;
    uint32_t index = edge.node->hint.load(std::memory_order_relaxed);
    if (index >= entries_.size() || entries_[index].node.get() != edge.node.get()) {
      if (vacant_.empty()) {
        vacant_.push_back(entries_.size());
        entries_.emplace_back();
      }
      index = vacant_.back();
      vacant_.pop_back();
      entries_[index].node = edge.node;
      entries_[index].gradients.resize(edge.node->output_count);
      edge.node->hint.store(index, std::memory_order_relaxed);
      queue_.emplace(edge.node->sequence, index);
    }
    add_gradient(entries_[index].gradients[edge.slot], std::move(gradient));
  }

  Pending pop_entry() {
    const uint32_t index = queue_.top().second;
    queue_.pop();
    vacant_.push_back(index);
    return std::move(entries_[index]);
  }

  Pending pop() {
    Pending pending = pop_entry();
    while (!queue_.empty() && queue_.top().first == pending.node->sequence) {
      Pending twin = pop_entry();
      for (int i = 0; i < twin.gradients.size(); ++i) {
        if (twin.gradients[i].defined()) {
          add_gradient(pending.gradients[i], std::move(twin.gradients[i]));
        }
      }
    }
    return pending;
  }

  void run_rule(Pending& pending, const Pruning* pruning) {
    Node& node = *pending.node;
    NodeUse use(node);
    SmallVector<bool, 8> needed;
    for (int i = 0; i < node.input_count; ++i) {
      const Edge& edge = node.inputs()[i].edge;
      needed.push_back(pruning != nullptr ? pruning->wants(edge) : static_cast<bool>(edge.node));
    }
    Tensors results(node.input_count);
    Vjp context(node, pending.gradients.data(), needed.data(), results.data(), create_graph_);
    // None is needed if only an integer input asked for a gradient. Nothing was saved then.
    if (std::find(needed.begin(), needed.end(), true) != needed.end()) node.op->vjp(context);
    pending.gradients.clear();  // A result that passes one on may then be its sole owner.
    for (int i = 0; i < node.input_count; ++i) {
      if (!needed[i] || !results[i].defined()) continue;
      const NodeInput& input = node.inputs()[i];
      deliver(input.edge, conform(std::move(results[i]), input.shape, input.dtype, input.place));
    }
    if (!retain_graph_) use.release();
  }

  bool create_graph_;
  bool retain_graph_;
  GradMode mode_;
  std::vector<Pending> entries_;
  std::vector<uint32_t> vacant_;
  std::priority_queue<std::pair<uint64_t, uint32_t>> queue_;
};

std::vector<Edge> edges_of(const std::vector<Tensor>& tensors) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& x : tensors) edges.push_back(gradient_edge(x));
  return edges;
}

void check_distinct(const std::vector<Tensor>& tensors, const char* role, const char* op) {
  check(!tensors.empty(), op, "the list of {} is empty", role);
  if (tensors.size() == 1) return;
  std::unordered_set<const TensorImpl*> seen;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!seen.insert(&tensors[i].impl()).second) {
      fail(ErrorKind::kAlreadyExists, op, "entry {} of the {} is a duplicate", i, role);
    }
  }
}

std::vector<Tensor> starting_gradients(const std::vector<Tensor>& outputs,
                                       const std::vector<Tensor>& given, const char* op) {
  check_distinct(outputs, "outputs", op);
  check(given.empty() || given.size() == outputs.size(), op,
        "{} starting gradients were given for {} outputs", given.size(), outputs.size());
  std::vector<Tensor> seeds(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& y = outputs[i];
    if (given.empty() || !given[i].defined()) {
      if (requires_grad(y)) seeds[i] = ones_like(y);
      continue;
    }
    check(given[i].shape() == y.shape(), op,
          "output {} has the shape {}, and its starting gradient {}", i, y.shape(),
          given[i].shape());
    seeds[i] = conform(given[i], y.shape(), y.dtype(), y.place());
  }
  return seeds;
}

}  // namespace

void backward(const std::vector<Tensor>& outputs, const BackwardOptions& options) {
  Pass pass(options.create_graph, options.retain_graph || options.create_graph);
  pass.run_to_leaves(edges_of(outputs),
                     starting_gradients(outputs, options.grad_outputs, "backward"));
  advance_autotune_step();
}

void Tensor::backward(const Tensor& gradient, bool retain_graph) const {
  oarlock::backward({*this}, {.grad_outputs = {gradient}, .retain_graph = retain_graph});
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  check_distinct(inputs, "inputs", "grad");
  const std::vector<Edge> roots = edges_of(outputs);
  const std::vector<Edge> targets = edges_of(inputs);
  Pass pass(options.create_graph, /*retain_graph=*/true);
  std::vector<Tensor> results =
      pass.run_to_targets(roots, starting_gradients(outputs, options.grad_outputs, "grad"), targets,
                          Pruning(roots, targets, edges_of(options.no_grad_vars)));
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    if (!result.defined()) {
      check(options.allow_unused, "grad",
            "the outputs do not depend on input {}{}; pass allow_unused=True to get None for it", i,
            targets[i].node ? "" : ", which has stop_gradient=True");
      continue;
    }
    // The caller may write to it, so it must alias no starting gradient or other result.
    if (!is_sole_owner(result)) result = clone(result);
    if (options.create_graph) result.set_stop_gradient(false);
  }
  return results;
}

}  // namespace oarlock
