// The backward graph, as plain data. A Node stands for one call of an op. It has a NodeInput for
// each operand, with an Edge to the node that made the operand, and the SavedValues that its rule
// reads. A tensor's history is an Edge too. Nodes draw numbers from one counter and edges point to
// older nodes, so descending order is a topological order.
//
// Read record_node(), then vjp.h (what a rule sees) and leaf.h (where gradients end).
// autograd/engine.cc runs the graph.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/locks.h"
#include "graph/origin.h"
#include "graph/saved_value.h"
#include "op/op.h"

namespace oarlock {
namespace detail {

// Where a gradient goes: one output of a node.
struct Edge {
  Ref<Node> node;
  uint32_t slot = 0;
};

struct NodeInput {
  Edge edge;  // Empty if this input needs no gradient.
  SavedValue saved;
  DType dtype = kFloat32;
  Place place;
  Shape shape;
};

// A gradient rule that has state of its own.
struct NodeRule {
  virtual ~NodeRule() = default;
  virtual void run(Vjp& context) = 0;
};

struct HookList;
struct Marks;

// The members that few nodes and leaves need, kept apart so that the rest stay small.
struct Extras {
  std::shared_ptr<HookList> hooks;  // mutex_of() these extras guards the pointer.
  std::unique_ptr<NodeRule> rule;
  std::string name;                    // Of the rule.
  std::shared_ptr<const Marks> marks;  // Of the debugging guards under which the node was made.
};

class LazyExtras {
 public:
  ~LazyExtras() { delete find(); }
  Extras* find() const { return extras_.load(std::memory_order_acquire); }
  Extras& make();

 private:
  std::atomic<Extras*> extras_ = nullptr;
};

// A node is one block of memory: this header, then the inputs, the saved outputs and the attribute
// cells.
struct Node : Counted {
  std::atomic<uint32_t> hint{0};  // The index of its entry in the pass that last reached it.
  union {
    uint64_t sequence = 0;
    Node* next_dead;  // Links nodes that await destruction.
  };
  const OpDef* op = nullptr;  // Null for a leaf's accumulator.
  Ref<GradSlot> leaf;         // For an accumulator.
  LazyExtras extras;
  int input_count = 0;
  int output_count = 0;
  int attr_count = 0;
  OriginId origin = 0;
  // The passes that are reading this node, plus kReleased once one has asked to free it.
  std::atomic<uint32_t> users{0};
  static constexpr uint32_t kReleased = 1U << 31;
  int16_t saved_output_count = 0;
  bool takes_any_dtype = false;  // Gradients are not cast to the dtypes of the outputs.

  bool has_own_rule() const;
  std::string_view name() const;
  NodeInput* inputs() { return reinterpret_cast<NodeInput*>(this + 1); }
  SavedValue* saved_outputs() { return reinterpret_cast<SavedValue*>(inputs() + input_count); }
  void* attr_cells() { return saved_outputs() + saved_output_count; }
};
static_assert(sizeof(Node) <= 64, "the header takes one cache line");

}  // namespace detail

using detail::Edge;
using detail::Extras;
using detail::Node;
using detail::NodeInput;
using detail::NodeRule;

// Makes the node of an executed call, and points the outputs at it. Null if they are not floats.
Node* record_node(const OpCall& call);
// A node with room for that many inputs and saved outputs. Only its attributes are set.
Ref<Node> make_node(int inputs, int saved_outputs, Attrs attrs);
// Draw a node's number only once its edges are in place, since making those may make nodes.
uint64_t next_sequence();
uint64_t latest_sequence();
// A node with edges to `inputs`, which finish_node() makes ready for use.
Ref<Node> begin_node(Inputs inputs);
void finish_node(Node& node, std::string name, std::unique_ptr<NodeRule> rule, int output_count);
// Shows a finished node to the debugging tools. `origin` defaults to the current one.
void show_node(Node* node, std::optional<OriginId> origin = {});
// Makes gradients that reach `x` go along `edge`.
void set_history(const Tensor& x, Edge edge);
// Frees the saved values, edges, hooks and rule.
void clear_node(Node& node) noexcept;

// Whether gradients flow to `x`.
bool requires_grad(const Tensor& x);
// Where the gradient of `x` goes; empty if nowhere.
Edge gradient_edge(const Tensor& x);

// Notes that `view` aliases `source`, so that a write to either reaches the other's history.
void track_view(const Tensor& view, const Tensor& source);

}  // namespace oarlock
