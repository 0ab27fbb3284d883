#include "jit/replay/outcome.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "autograd/node_use.h"
#include "dispatch/logical_layout.h"

namespace oarlock::jit {
namespace {

// The kind of an edge's target. Two cells follow it: the target's index, and the slot.
enum Target : uint8_t { kNowhere, kArgument, kRegionNode, kFreedNode, kLeaf, kOlderNode };
constexpr int64_t kNoBase = -1;

template <class Range, class Predicate>
int position_in(const Range& range, const Predicate& predicate) {
  const auto found = std::ranges::find_if(range, predicate);
  return found == range.end() ? -1 : static_cast<int>(found - range.begin());
}

class Writer {
 public:
  Writer(Outcome& outcome, const Outcome::Call& call, LazyContext& lazy)
      : outcome_(outcome), cells_(outcome.cells), call_(call), lazy_(lazy) {}

  void write() {
    for (const Tensor& x : call_.arguments)
      cells_.push_back(x.defined() && requires_grad(x) ? 1 : 0);
    cells_.push_back(static_cast<int64_t>(call_.nodes.size()));
    for (const Ref<Node>& node : call_.nodes) put_node(*node);
    cells_.push_back(static_cast<int64_t>(call_.handles.size()));
    PointerIndex positions;
    for (int position = 0; const Tensor& x : call_.handles) {
      put_handle(x, positions);
      positions[&x.impl()] = position++;
    }
    cells_.push_back(static_cast<int64_t>(call_.results.size()));
    for (const Tensor& x : call_.results)
      cells_.push_back(x.defined() ? positions.find(&x.impl()) : -1);
    for (const GradientUse& use : call_.gradients) put_gradient(use);
  }

 private:
  template <class Predicate>
  int find_argument(const Predicate& predicate) const {
    return position_in(call_.arguments,
                       [&](const Tensor& x) { return x.defined() && predicate(x.impl()); });
  }

  int put_tensor(const Tensor& x) {
    if (x.defined() && x.is_selected_rows()) {
      lazy_.note_effect("it leaves a row-sparse gradient behind");
      return put_tensor({});
    }
    const int buffer = put_located(cells_, x, *lazy_.queue);
    if (x.defined()) put_version(buffer, *x.impl().storage);
    return buffer;
  }

  void put_version(int buffer, const Storage& storage) {
    if (buffer >= 0) return;
    outcome_.made_buffers.push_back(buffer);
    cells_.push_back(int64_t{storage.version} * 2 + (storage.reinterpreted ? 1 : 0));
  }

  void put_edge(const Ref<Node>& node, uint32_t slot) {
    const auto put_target = [&](Target target, int64_t which) {
      cells_.insert(cells_.end(), {target, which, target == kArgument ? 0 : slot});
    };
    if (!node) return put_target(kNowhere, 0);
    const int argument = find_argument([&](const TensorImpl& x) {
      return node->leaf ? x.grad_slot.get() == node->leaf.get() && !x.node
                        : x.node.get() == node.get() && x.slot == slot;
    });
    if (argument >= 0) return put_target(kArgument, argument);
    const int region =
        position_in(call_.nodes, [&](const auto& own) { return own.get() == node.get(); });
    if (region >= 0) return put_target(kRegionNode, region);
    if (node->leaf) {
      return put_target(kLeaf,
                        std::bit_cast<int64_t>(outcome_.leaves.emplace_back(node->leaf).get()));
    }
    if (node->sequence <= call_.start) {
      return put_target(kOlderNode,
                        std::bit_cast<int64_t>(outcome_.older_nodes.emplace_back(node).get()));
    }
    if (!is_released(*node) || node->has_own_rule()) {
      lazy_.note_effect("it keeps a part of its graph elsewhere, or changed a saved tensor");
    }
    put_target(kFreedNode, std::bit_cast<int64_t>(node->op));
  }

  void put_node(Node& node) {
    const RegionRule& rule = region_rule_of(node);
    cells_.push_back(std::bit_cast<int64_t>(outcome_.regions.emplace_back(rule.region).get()));
    cells_.push_back(static_cast<int64_t>(rule.kept.size()));
    for (const Kept& kept : rule.kept) {
      const Binding& binding = kept.binding;
      const OpQueue::Location location = lazy_.queue->locate(binding.storage, binding.byte_offset);
      cells_.insert(cells_.end(), {location.buffer, binding.byte_offset - location.byte_offset});
      put_version(location.buffer, *binding.storage);
    }
    cells_.insert(cells_.end(), {node.input_count, node.output_count});
    for (const NodeInput& input : std::span(node.inputs(), node.input_count)) {
      put_edge(input.edge.node, input.edge.slot);
      put_form(cells_, input);
    }
  }

  // An argument, or the base of one, is written as its position and nothing more.
  void put_handle(const Tensor& x, const PointerIndex& positions) {
    const TensorImpl& impl = x.impl();
    const int same = find_argument([&](const TensorImpl& other) { return &other == &impl; });
    const int view =
        find_argument([&](const TensorImpl& other) { return other.base.get() == &impl; });
    cells_.insert(cells_.end(), {same, same < 0 ? view : -1});
    const auto is_it = [&](const Tensor& result) { return result.defined() && result.is_same(x); };
    if (same < 0 && view >= 0 && position_in(call_.results, is_it) >= 0) {
      lazy_.note_effect("it returns a tensor that it did not compute");
    }
    if (same >= 0 || view >= 0) return;
    const int buffer = put_tensor(x);
    const auto shares = [&](const TensorImpl& other) {
      return other.storage.get() == impl.storage.get();
    };
    const auto is_gradient = [&](const GradientUse& use) { return use.port == buffer; };
    if (buffer >= 0 && find_argument(shares) < 0 && position_in(call_.gradients, is_gradient) < 0) {
      lazy_.note_effect("it returns a tensor that it did not compute");
    }
    if (impl.grad_slot || (impl.requires_grad && !impl.node)) {
      lazy_.note_effect("it returns a leaf that it made, or a tensor that retains its gradient");
    }
    cells_.push_back(impl.requires_grad ? 1 : 0);
    put_edge(impl.node, impl.slot);
    cells_.push_back(impl.base ? positions.find(impl.base.get()) : kNoBase);
    put_membership(x);
  }

  // Its alias group is that of an argument, or of an earlier handle, or else new.
  void put_membership(const Tensor& x) {
    cells_.push_back(has_logical_layout(x) ? 1 : 0);
    if (!has_logical_layout(x)) return;
    const Membership own = membership_of(x);
    const auto is_member = [&](const Tensor& other) {
      return other.defined() && has_logical_layout(other) &&
             membership_of(other).group == own.group;
    };
    const int argument = position_in(call_.arguments, is_member);
    const int handle = position_in(call_.handles, is_member);
    const auto count = std::ranges::count_if(call_.handles, is_member);
    if (argument < 0 && count < own.group_size) {
      lazy_.note_effect("it returns a view of a tensor that it keeps or did not compute");
    }
    cells_.insert(cells_.end(), {argument, call_.handles[handle].is_same(x) ? -1 : handle,
                                 own.group_bytes, std::bit_cast<int64_t>(own.refusal),
                                 own.shares_history ? 1 : 0, own.logical.offset});
    put(cells_, own.logical.strides);
  }

  void put_gradient(const GradientUse& use) {
    GradSlot& slot = use.slot_among(call_.arguments);
    bool was_shared = false;
    Tensor gradient;
    {
      const GradientLock lock(slot);
      gradient = slot.grad;
      cells_.push_back(slot.cleared ? 1 : 0);
      was_shared = slot.handovers != use.handovers;
    }
    if (was_shared) return lazy_.note_effect("another thread used one of its gradients");
    if (gradient.defined() && requires_grad(gradient)) {
      lazy_.note_effect("it leaves a gradient that has a graph of its own");
    }
    put_tensor(gradient);
  }

  Outcome& outcome_;
  Cells& cells_;
  const Outcome::Call& call_;
  LazyContext& lazy_;
};

class Reader {
 public:
  Reader(const Cells& cells, const Frame& frame, const std::vector<Tensor>& arguments,
         const std::vector<GradientUse>& gradients)
      : reader_(cells), frame_(frame), arguments_(arguments), gradients_(gradients) {}

  std::vector<Tensor> read(TakenGradients& taken) {
    for (const Tensor& x : arguments_) {
      if (const bool stops = reader_.number() == 0; x.defined()) x.set_stop_gradient(stops);
    }
    for (int64_t count = reader_.number(); count > 0; --count) nodes_.push_back(read_node());
    for (int64_t count = reader_.number(); count > 0; --count) handles_.push_back(read_handle());
    std::vector<Tensor> results(reader_.number());
    for (Tensor& result : results) {
      if (const int position = reader_.index(); position >= 0) result = handles_[position];
    }
    for (size_t i = 0; i < gradients_.size(); ++i) {
      const bool cleared = reader_.number() != 0;
      taken.replace(i, read_tensor(), cleared);
    }
    return results;
  }

 private:
  Tensor read_tensor() {
    const Value value = reader_.value();
    Tensor x = frame_.tensor(value);
    if (value.defined()) read_version(value.buffer, *x.impl().storage);
    return x;
  }

  void read_version(int buffer, Storage& storage) {
    if (buffer >= 0) return;
    const int64_t cell = reader_.number();
    storage.version.store(cell / 2, std::memory_order_relaxed);
    storage.reinterpreted.store(cell % 2 != 0, std::memory_order_relaxed);
  }

  // The function may have stopped its gradient after using it.
  static Edge edge_to(const Tensor& argument) {
    const TensorImpl& impl = argument.impl();
    if (impl.node) return {impl.node, impl.slot};
    return {accumulator_of(grad_slot_of(argument)), 0};
  }

  Edge read_edge() {
    const int64_t target = reader_.number();
    const int64_t which = reader_.number();
    const auto slot = static_cast<uint32_t>(reader_.number());
    switch (target) {
      case kArgument:
        return edge_to(arguments_[which]);
      case kRegionNode:
        return {nodes_[which], slot};
      case kFreedNode:
        return {freed_node(std::bit_cast<const OpDef*>(which), slot), slot};
      case kLeaf:
        return {accumulator_of(*std::bit_cast<GradSlot*>(which)), 0};
      case kOlderNode:
        return {Ref<Node>::share(std::bit_cast<Node*>(which)), slot};
      default:
        return {};
    }
  }

  // The node is numbered while the leaves have accumulators, so that grad() knows it may reach
  // them.
  Ref<Node> freed_node(const OpDef* op, uint32_t slot) const {
    SmallVector<Ref<Node>, 16> accumulators;
    for (const GradientUse& use : gradients_) {
      accumulators.push_back(accumulator_of(use.slot_among(arguments_)));
    }
    Ref<Node> node = make_node(0, 0, {});
    node->op = op;
    node->output_count = static_cast<int>(slot) + 1;
    node->users = Node::kReleased;
    node->sequence = next_sequence();
    return node;
  }

  Ref<Node> read_node() {
    auto rule = std::make_unique<RegionRule>();
    rule->region = std::bit_cast<const Region*>(reader_.number())->shared_from_this();
    rule->kept.resize(reader_.number());
    for (Kept& kept : rule->kept) {
      const int buffer = reader_.index();
      kept.binding = frame_.at(buffer);
      kept.binding.byte_offset += reader_.number();
      read_version(buffer, *kept.binding.storage);
      kept.version = kept.binding.storage->version;
    }
    std::vector<NodeInput> inputs(reader_.number());
    const int output_count = reader_.index();
    for (NodeInput& input : inputs) {
      input.edge = read_edge();
      read_form(reader_, input);
    }
    return make_region_node(std::move(rule), inputs, output_count);
  }

  Tensor read_handle() {
    const int same = reader_.index();
    const int view = reader_.index();
    if (same >= 0) return arguments_[same];
    if (view >= 0) return Tensor(arguments_[view].impl().base);
    Tensor x = read_tensor();
    const bool requires_grad = reader_.number() != 0;
    set_history(x, read_edge());
    x.impl().requires_grad = requires_grad;
    if (const int64_t base = reader_.number(); base != kNoBase) track_view(x, handles_[base]);
    if (reader_.number() != 0) read_membership(x);
    return x;
  }

  void read_membership(const Tensor& x) {
    const int argument = reader_.index();
    const int handle = reader_.index();
    Membership own{.logical = {x.shape()}};
    own.group_bytes = reader_.number();
    own.refusal = std::bit_cast<const char*>(reader_.number());
    own.shares_history = reader_.number() != 0;
    own.logical.offset = reader_.number();
    own.logical.strides = reader_.list();
    restore_membership(x, own,
                       argument >= 0 ? arguments_[argument]
                       : handle >= 0 ? handles_[handle]
                                     : Tensor());
  }

  CellReader reader_;
  const Frame& frame_;
  const std::vector<Tensor>& arguments_;
  const std::vector<GradientUse>& gradients_;
  SmallVector<Ref<Node>, 4> nodes_;
  Tensors handles_;
};

}  // namespace

Outcome::Outcome(const Call& call, LazyContext& lazy) { Writer(*this, call, lazy).write(); }

std::vector<Tensor> Outcome::repeat(const Frame& frame, const std::vector<Tensor>& arguments,
                                    const std::vector<GradientUse>& gradients,
                                    TakenGradients& taken) const {
  return Reader(cells, frame, arguments, gradients).read(taken);
}

}  // namespace oarlock::jit
