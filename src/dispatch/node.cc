#include "dispatch/node.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/allocator.h"
#include "dispatch/vjp.h"

namespace oarlock {

void (*rebuild_view_history)(const Tensor& view) = nullptr;

namespace {

std::atomic<uint64_t> last_sequence = 0;

uint64_t next_sequence() { return last_sequence.fetch_add(1, std::memory_order_relaxed) + 1; }

size_t node_bytes(int inputs, int saved_outputs, int attrs) {
  return sizeof(Node) + inputs * sizeof(NodeInput) + saved_outputs * sizeof(SavedValue) +
         attrs * sizeof(int64_t);
}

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

void destroy_node(Node* node) noexcept {
  if (node->leaf) {
    const std::lock_guard lock(mutex_of(node->leaf.get()));
    if (node->leaf->accumulator == node) node->leaf->accumulator = nullptr;
  }
  const size_t bytes = node_bytes(node->input_count, node->saved_output_count, node->attr_count);
  std::destroy_n(node->inputs(), node->input_count);
  std::destroy_n(node->saved_outputs(), node->saved_output_count);
  node->~Node();
  free_block(node, bytes);
}

// Fails if the count has reached zero, and another thread is about to destroy the node.
bool try_retain(Node* node) {
  uint32_t count = node->references.load(std::memory_order_relaxed);
  while (count != 0 && !node->references.compare_exchange_weak(count, count + 1)) {
  }
  return count != 0;
}

// Made on first use in a graph, so that it runs straight after its last contribution.
Ref<Node> accumulator_of(const Tensor& leaf) {
  GradSlot& slot = grad_slot_of(leaf);
  const std::lock_guard lock(mutex_of(&slot));
  if (slot.accumulator != nullptr && try_retain(slot.accumulator)) {
    return Ref<Node>::adopt(slot.accumulator);
  }
  Ref<Node> node = make_node(0, 0, {});
  node->output_count = 1;
  node->sequence = next_sequence();
  node->leaf = Ref<GradSlot>::share(&slot);
  slot.accumulator = node.get();
  return node;
}

uint64_t sequence_of(const TensorImpl& impl) { return impl.node ? impl.node->sequence : 0; }

SavedValue save(const Tensor& x) {
  // Nobody else holds a scalar operand, so it can gain no history.
  return {x.impl().weak ? x : make_alias(x),
          x.impl().storage->version.load(std::memory_order_relaxed)};
}

}  // namespace

void detail::retain(Node* node) noexcept { node->retain(); }

// Destroys with a work list, since a graph may be far deeper than the stack.
void detail::release(Node* node) noexcept {
  // No shortcut for a sole owner: a leaf may revive its accumulator meanwhile.
  if (node->references.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  struct Graveyard {
    Node* first = nullptr;
    bool busy = false;
  };
  static constinit thread_local Graveyard thread_graveyard;
  Graveyard& graveyard = thread_graveyard;
  node->next_dead = std::exchange(graveyard.first, node);
  if (std::exchange(graveyard.busy, true)) return;
  while (graveyard.first != nullptr) {
    destroy_node(std::exchange(graveyard.first, graveyard.first->next_dead));
  }
  graveyard.busy = false;
}

void detail::retain(GradSlot* slot) noexcept { slot->retain(); }

void detail::release(GradSlot* slot) noexcept {
  if (slot->drop()) delete slot;
}

// A gradient made under create_graph leads back to the accumulator; this opens that cycle.
void detail::orphan(GradSlot* slot) noexcept {
  Tensor gradient;  // Freed after the lock.
  const std::lock_guard lock(mutex_of(slot));
  slot->orphaned = true;
  gradient = std::move(slot->grad);
}

void record_node(const OpCall& call) {
  const OpDef& op = call.op;
  const int differentiable_outputs = std::min(call.outputs.size(), op.first_auxiliary_output);
  if (!is_inexact(call.out().dtype())) return;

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
    const TensorImpl& source = call.in(i).impl();
    input.edge = gradient_edge(call.in(i));
    input.dtype = source.dtype;
    input.place = source.place;
    input.shape = source.shape;
    if (input.edge.node && i < static_cast<int>(op.saves.size())) to_save |= op.saves[i];
  }
  for (int i = 0; i < call.inputs.size() && i < kFirstOutputBit; ++i) {
    if ((to_save & input(i)) != 0 && call.in(i).defined())
      node->inputs()[i].saved = save(call.in(i));
  }
  for (int i = 0; i < saved_outputs; ++i) {
    if ((to_save & output(i)) != 0 && call.out(i).defined()) {
      node->saved_outputs()[i] = save(call.out(i));
    }
  }

  node->sequence = next_sequence();  // After the edges, which may have made nodes.
  const auto point_at = [&](int i, Ref<Node> source) {
    TensorImpl& result = call.out(i).impl();
    result.node = std::move(source);
    result.slot = i;
    result.requires_grad = true;
  };
  for (int i = 1; i < differentiable_outputs; ++i) {
    if (call.out(i).defined()) point_at(i, node);
  }
  point_at(0, std::move(node));
}

void clear_node(Node& node) noexcept {
  for (int i = 0; i < node.input_count; ++i) {
    node.inputs()[i].edge = {};
    node.inputs()[i].saved = {};
  }
  std::fill_n(node.saved_outputs(), node.saved_output_count, SavedValue{});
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
  return {accumulator_of(x), 0};
}

GradSlot& grad_slot_of(const Tensor& leaf) {
  Ref<GradSlot>& slot = leaf.impl().grad_slot;
  if (!slot) slot = Ref<GradSlot>::adopt(new GradSlot);
  return *slot;
}

void track_view(const Tensor& view, const Tensor& source) {
  TensorImpl& impl = view.impl();
  impl.base = source.impl().base ? source.impl().base : Ref<TensorImpl>::share(&source.impl());
  impl.base_sequence = sequence_of(*impl.base);
}

Tensor Vjp::unpack(const SavedValue& saved, Node* node, uint32_t slot) const {
  if (!saved.tensor.defined()) return {};
  if (saved.tensor.inplace_version() != saved.version) {
    fail(ErrorKind::kPreconditionNotMet, node_.op->name,
         "a {} tensor of shape {} that its gradient needs was changed in place: it was saved at "
         "version {} and is now at version {}. Clone it before changing it",
         saved.tensor.dtype(), saved.tensor.shape(), saved.version, saved.tensor.inplace_version());
  }
  if (!recording_ || node == nullptr) return saved.tensor;
  Tensor tracked = make_alias(saved.tensor);
  tracked.impl().node = Ref<Node>::share(node);
  tracked.impl().slot = slot;
  tracked.impl().requires_grad = true;
  return tracked;
}

Tensor Vjp::in(int i) const {
  if (i >= node_.input_count) return {};
  const NodeInput& input = node_.inputs()[i];
  return unpack(input.saved, input.edge.node.get(), input.edge.slot);
}

Tensor Vjp::out(int i) const {
  if (i >= node_.saved_output_count) return {};
  return unpack(node_.saved_outputs()[i], i < node_.output_count ? &node_ : nullptr, i);
}

}  // namespace oarlock
