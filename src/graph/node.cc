#include "graph/node.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/allocator.h"
#include "graph/leaf.h"
#include "graph/observer.h"
#include "graph/vjp.h"

namespace oarlock {

namespace {

std::atomic<uint64_t> last_sequence = 0;

size_t node_bytes(int inputs, int saved_outputs, int attrs) {
  return sizeof(Node) + inputs * sizeof(NodeInput) + saved_outputs * sizeof(SavedValue) +
         attrs * sizeof(int64_t);
}

void destroy_node(Node* node) noexcept {
  if (node->leaf) retire_accumulator(*node);
  const size_t bytes = node_bytes(node->input_count, node->saved_output_count, node->attr_count);
  std::destroy_n(node->inputs(), node->input_count);
  std::destroy_n(node->saved_outputs(), node->saved_output_count);
  node->~Node();
  free_block(node, bytes);
}

uint64_t sequence_of(const TensorImpl& impl) { return impl.node ? impl.node->sequence : 0; }

void connect(NodeInput& input, const Tensor& x) {
  const TensorImpl& source = x.impl();
  input.edge = gradient_edge(x);
  input.dtype = source.dtype;
  input.place = source.place;
  input.shape = source.shape;
}

const OpDef kOwnRule{
    .name = "own_rule",
    .vjp = [](Vjp& c) { c.node().extras.find()->rule->run(c); },
};

}  // namespace

uint64_t next_sequence() { return last_sequence.fetch_add(1, std::memory_order_relaxed) + 1; }

uint64_t latest_sequence() { return last_sequence.load(std::memory_order_relaxed); }

Ref<Node> make_node(int inputs, int saved_outputs, Attrs attrs) {
  auto* node = new (allocate_block(node_bytes(inputs, saved_outputs, attrs.size()))) Node;
  node->input_count = inputs;
  node->saved_output_count = saved_outputs;
  node->attr_count = attrs.size();
  std::uninitialized_default_construct_n(node->inputs(), inputs);
  std::uninitialized_default_construct_n(node->saved_outputs(), saved_outputs);
  if (attrs.size() > 0)
    std::memcpy(node->attr_cells(), attrs.data(), attrs.size() * sizeof(int64_t));
  return Ref<Node>::adopt(node);
}

Extras& detail::LazyExtras::make() {
  Extras* found = find();
  if (found != nullptr) return *found;
  auto made = std::make_unique<Extras>();
  return extras_.compare_exchange_strong(found, made.get()) ? *made.release() : *found;
}

bool Node::has_own_rule() const { return op == &kOwnRule; }

std::string_view Node::name() const {
  if (has_own_rule()) return extras.find()->name;
  return op != nullptr ? op->name : "leaf";
}

void detail::retain(Node* node) noexcept { node->retain(); }

// Destroys with a work list, since a graph may be far deeper than the stack.
void detail::release(Node* node) noexcept {
  // No shortcut for a sole owner: a leaf may revive its accumulator meanwhile.
  if (node->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  struct WorkList {
    Node* first = nullptr;
    bool busy = false;
  };
  [[gnu::tls_model("initial-exec")]] static constinit thread_local WorkList thread_dead;
  WorkList& dead = thread_dead;
  node->next_dead = std::exchange(dead.first, node);
  if (std::exchange(dead.busy, true)) return;
  while (dead.first != nullptr) {
    destroy_node(std::exchange(dead.first, dead.first->next_dead));
  }
  dead.busy = false;
}

Node* record_node(const OpCall& call) {
  const OpDef& op = call.op;
  const int differentiable_outputs = std::min(call.outputs.size(), op.first_auxiliary_output);
  if (!is_inexact(call.out().dtype())) return nullptr;

  ValueSet may_save = 0;
  for (const ValueSet set : op.saves) may_save |= set;
  const int saved_outputs =
      std::min(static_cast<int>(std::bit_width(may_save >> kFirstOutputBit)), call.outputs.size());
  Ref<Node> node = make_node(call.inputs.size(), saved_outputs, call.attrs);
  node->op = &op;
  node->output_count = differentiable_outputs;

  ValueSet to_save = 0;
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (!call.in(i).defined()) continue;
    NodeInput& input = node->inputs()[i];
    connect(input, call.in(i));
    if (input.edge.node && i < static_cast<int>(op.saves.size())) to_save |= op.saves[i];
  }
  for (int i = 0; i < call.inputs.size() && i < kFirstOutputBit; ++i) {
    if ((to_save & input(i)) != 0 && call.in(i).defined())
      node->inputs()[i].saved = SavedValue::of(call.in(i));
  }
  for (int i = 0; i < saved_outputs; ++i) {
    if ((to_save & output(i)) != 0 && call.out(i).defined()) {
      node->saved_outputs()[i] = SavedValue::of(call.out(i));
    }
  }

  node->sequence = next_sequence();  // After the edges, which may have made nodes.
  for (uint32_t i = 1; static_cast<int>(i) < differentiable_outputs; ++i) {
    if (call.out(i).defined()) set_history(call.out(i), {node, i});
  }
  Node* made = node.get();
  set_history(call.out(), {std::move(node), 0});
  return made;
}

void show_node(Node* node, std::optional<OriginId> origin) {
  if (node == nullptr || !observes_ops()) return;
  node->origin = origin ? *origin : current_origin();
  debug_observer().see_node(*node);
}

Ref<Node> begin_node(Inputs inputs) {
  Ref<Node> node = make_node(inputs.size(), 0, {});
  for (int i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) connect(node->inputs()[i], inputs[i]);
  }
  return node;
}

void finish_node(Node& node, std::string name, std::unique_ptr<NodeRule> rule, int output_count) {
  Extras& extras = node.extras.make();
  extras.name = std::move(name);
  extras.rule = std::move(rule);
  node.op = &kOwnRule;
  node.output_count = output_count;
  node.sequence = next_sequence();
  show_node(&node);
}

void set_history(const Tensor& x, Edge edge) {
  TensorImpl& impl = x.impl();
  impl.node = std::move(edge.node);
  impl.slot = edge.slot;
  impl.requires_grad = true;
}

void clear_node(Node& node) noexcept {
  for (NodeInput& input : std::span(node.inputs(), node.input_count)) {
    input.edge = {};
    input.saved = {};
  }
  std::fill_n(node.saved_outputs(), node.saved_output_count, SavedValue{});
  if (Extras* extras = node.extras.find()) [[unlikely]] {
    extras->rule.reset();
    std::shared_ptr<detail::HookList> hooks;  // Freed after the lock.
    const std::lock_guard lock(mutex_of(extras));
    hooks.swap(extras->hooks);
  }
}

bool requires_grad(const Tensor& x) {
  TensorImpl& impl = x.impl();
  if (impl.base && impl.base_sequence != sequence_of(*impl.base)) [[unlikely]] {
    rebuild_view_history(x);
    impl.base_sequence = sequence_of(*impl.base);
  }
  return impl.requires_grad;
}

Edge gradient_edge(const Tensor& x) {
  if (!requires_grad(x) || !is_inexact(x.dtype())) return {};
  const TensorImpl& impl = x.impl();
  if (impl.node) return {impl.node, impl.slot};
  return {accumulator_of(grad_slot_of(x)), 0};
}

void track_view(const Tensor& view, const Tensor& source) {
  TensorImpl& impl = view.impl();
  const Ref<TensorImpl>& base = source.impl().base;
  // A tensor that was given other memory is no longer the base of its old views.
  const bool has_base = base && base->storage.get() == impl.storage.get();
  impl.base = has_base ? base : Ref<TensorImpl>::share(&source.impl());
  impl.base_sequence = sequence_of(*impl.base);
}

}  // namespace oarlock
