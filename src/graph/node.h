// The backward graph, as plain data. Nodes draw numbers from one counter and edges point to older
// nodes, so descending order is a topological order.
#pragma once

#include <algorithm>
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

// What few nodes and leaves have.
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

// One block: this header, then the inputs, the saved outputs and the attribute cells.
struct Node : Counted {
  std::atomic<uint32_t> hint{0};  // Where a running pass last put this node's gradients.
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

// When a leaf had an accumulator, in node numbers. Only a node made then can lead to the leaf,
// which is all that is known of a node whose edges were freed. Older spells merge into one.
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

// A leaf's gradient. The leaf and its accumulator share it, and neither owns the other.
// mutex_of() guards it.
struct GradSlot : Counted {
  Tensor grad;
  LazyExtras extras;
  Node* accumulator = nullptr;  // Not owned; alive while some graph uses the leaf.
  LeafUse use;
  // The static call that touched the gradient last, if any, and how often that changed.
  const void* holder = nullptr;
  uint32_t handovers = 0;
  // For the debugging tools: where the leaf was last used, and where the result was then detached.
  OriginId last_use = 0;
  OriginId cut = 0;
  int32_t shard_group = -1;  // The communicator whose ranks hold the leaf's other parts, if any.
  bool last_use_was_recorded = false;
  bool cleared = false;   // Reads as zeros, and the next gradient replaces it.
  bool orphaned = false;  // The leaf is gone.
  bool is_wide = false;   // The leaf has 16 bits, but its gradient is kept in float32.
};

}  // namespace detail

using detail::Edge;
using detail::Extras;
using detail::GradSlot;
using detail::Node;
using detail::NodeInput;
using detail::NodeRule;

// Makes the node of an executed call, and points the outputs at it. Null if they are not floats.
Node* record_node(const OpCall& call);
// A node with room for these, and nothing else set.
Ref<Node> make_node(int inputs, int saved_outputs, Attrs attrs);
// The number for a node whose edges are in place, and the last that was given out.
uint64_t next_sequence();
uint64_t latest_sequence();
// A node with edges to `inputs`, which finish_node() makes ready for use.
Ref<Node> begin_node(Inputs inputs);
void finish_node(Node& node, std::string name, std::unique_ptr<NodeRule> rule, int output_count);
// Lets the debugging tools see a node that is ready. Without `origin`, they find it out.
void show_node(Node* node, std::optional<OriginId> origin = {});
// Makes gradients that reach `x` go along `edge`.
void set_history(const Tensor& x, Edge edge);
// Frees the saved values, edges, hooks and rule.
void clear_node(Node& node) noexcept;

// Whether gradients flow to `x`.
bool requires_grad(const Tensor& x);
// Where the gradient of `x` goes; empty if nowhere.
Edge gradient_edge(const Tensor& x);
GradSlot& grad_slot_of(const Tensor& leaf);
Ref<Node> accumulator_of(GradSlot& slot);

// Notes that `view` aliases `source`, so that a write to either reaches the other's history.
void track_view(const Tensor& view, const Tensor& source);
// Rebuilds the history of a view whose base was written to. The view ops supply it.
extern void (*rebuild_view_history)(const Tensor& view);

}  // namespace oarlock
