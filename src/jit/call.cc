#include "jit/call.h"

#include <algorithm>

#include "autograd/accumulate.h"
#include "core/upcalls.h"
#include "jit/backward/collapse.h"
#include "transforms/autocast.h"

namespace oarlock::jit {
namespace {

// Whether an argument's graph leads to the tensor may differ from call to call.
constexpr std::string_view kHiddenPath =
    "it took a gradient by a tensor that may lie in an argument's graph";

std::string source_location() {
  Stack stack;
  return interpreter.read_stack(1, stack) && !stack.empty() ? location_of(*stack.front()) : "";
}

int64_t bytes_kept_by(const std::vector<Ref<Node>>& nodes) {
  PointerIndex counted;
  int64_t bytes = 0;
  for (const Ref<Node>& node : nodes) {
    for (const Kept& kept : region_rule_of(*node).kept) {
      const Storage& storage = *kept.binding.storage;
      const bool is_new = nodes.size() == 1 || std::exchange(counted[&storage], 0) != 0;
      if (storage.buffer < 0 && is_new) bytes += storage.bytes;
    }
  }
  return bytes;
}

}  // namespace

Call::Call(Caches& caches, const std::vector<Tensor>& arguments, const Signature* signature,
           bool locates_ops)
    : caches_(caches), arguments_(arguments), signature_(signature), locates_ops_(locates_ops) {
  if (signature == nullptr) return;
  if (!signature->obstacle.empty()) {
    add_break(signature->obstacle, {});
    signature_ = nullptr;
    return;
  }
  trace = std::make_shared<Trace>();
  trace->signature = signature->cells;
  trace->epoch = trace_epoch();
  trace->version = signature->version;
  for (const Tensor& x : arguments) trace->pins.push_back(Trace::Pin::of(x));
}

Results Call::run(Body body) {
  try {
    return record(body);
  } catch (...) {
    forget_lost_gradients();
    throw;
  }
}

// After an error, removes the gradients whose ops never ran, as eager code would not have stored
// them. After several passes such a gradient may include an earlier pass's share, so it stays, and
// reading it is an error.
void Call::forget_lost_gradients() {
  if (backward_count_ > 1) return;
  for (const auto& [slot, was_empty, was_cleared] : slots_) {
    Tensor lost;  // Freed after the lock.
    const GradientLock lock(*slot);
    if (!was_empty || !slot->grad.defined() || !is_lost(slot->grad)) continue;
    lost = std::move(slot->grad);
    slot->cleared = was_cleared;
  }
}

Results Call::record(Body body) {
  Results results;
  {
    const OpQueue::Scope scope(*this);
    if (trace) {
      for (const Binding& input : signature_->bindings)
        queue->locate(input.storage, input.byte_offset);
    }
    try {
      const DeferredCastScope casts;
      results = body();
    } catch (...) {
      // Eager code would have run these ops, and would have raised their error first.
      queue->flush({});
      throw;
    }
    note_foreign_cut();
    finish(results);
    queue->flush({});
  }
  note_foreign_cut();
  if (trace) complete_trace();
  if (!summary.breaks.empty()) trace = nullptr;
  return results;
}

// Reports a flush by another thread. This thread's own are reported as they happen.
void Call::note_foreign_cut() {
  if (was_cut_ && summary.breaks.empty()) add_break(OpQueue::kOtherThread, {});
}

void Call::finish(const Results& results) {
  const std::vector<Tensor> handles = handles_of(results.tensors);
  const std::vector<Ref<Node>> nodes =
      collapse(handles, start_, caches_.regions, caches_.options.device_graph);
  summary.nodes = std::ssize(nodes);
  summary.saved_bytes = bytes_kept_by(nodes);
  if (!trace || !summary.breaks.empty()) return;
  std::erase_if(trace->gradients, [](const GradientUse& use) {
    return use.slot && use.slot->orphaned && use.port < 0;
  });
  const auto lives_on = [](const Ref<GradSlot>& slot) { return !slot->orphaned; };
  if (std::ranges::any_of(leaf_targets_, lives_on)) return add_break(kHiddenPath, {});
  trace->label = results.label;
  trace->backward_count = backward_count_;
  trace->outcome =
      Outcome({arguments_, results.tensors, handles, nodes, trace->gradients, start_}, *this);
}

void Call::complete_trace() {
  if (!summary.breaks.empty()) return;
  if (trace->epoch != trace_epoch()) {
    return add_break("a layer, an optimizer or a parameter's wiring changed while it ran", {});
  }
  if (!signature_->has_current_modes()) {
    return add_break("it left the gradient mode, or a default dtype or device, changed", {});
  }
  std::vector<int> unnamed = routine_.result_ports;
  for (const int buffer : trace->outcome.made_buffers) unnamed[~buffer] = -1;
  if (std::ranges::any_of(unnamed, [](int port) { return port >= 0; })) {
    return add_break("it keeps a tensor that it does not return", {});
  }
  trace->reinterprets = std::ranges::any_of(signature_->bindings, [](const Binding& input) {
    return input.storage->reinterpreted.load();
  });
  // Arguments, per-call numbers and gradients are bound anew by each replay.
  std::fill_n(routine_.inputs.begin(), signature_->bindings.size(), Binding{});
  for (const Trace::Numbers& numbers : trace->numbers) routine_.inputs[numbers.port] = {};
  for (const GradientUse& use : trace->gradients) {
    if (use.port >= 0) routine_.inputs[use.port] = {};
  }
  trace->routine = std::move(routine_);
  for (const auto& compiled : summary.segments) {
    for (const auto& [port, count] : compiled->input_writes()) trace->written_ports.push_back(port);
  }
  trace->node_count = summary.nodes;
  trace->saved_bytes = summary.saved_bytes;
}

void Call::run(Segment& segment, std::string_view reason) {
  const Options& options = caches_.options;
  if (!reason.empty()) was_cut_ = true;
  if (signature_ != nullptr && !was_cut_) routine_ = Routine(segment, options.device_graph);
  if (segment.op_count == 0) return;
  std::shared_ptr<const CompiledSegment> compiled = caches_.segments.find(segment.key);
  if (!compiled) {
    // A trace compiles its own copy, so with full_graph this one waits to see whether a trace takes
    // over before it captures a device graph.
    const int warm_ups = !options.device_graph ? 0 : options.full_graph ? 3 : 1;
    compiled = std::make_shared<CompiledSegment>(decode_segment(segment.key), warm_ups);
    caches_.segments.insert(segment.key, compiled);
    ++summary.compiles;
  }
  summary.ops += compiled->op_count();
  summary.gain += compiled->gain();
  summary.kernels += compiled->kernel_count();
  std::vector<std::shared_ptr<const CompiledSegment>>& segments = summary.segments;
  if (segments.size() < Caches::kBound && std::ranges::find(segments, compiled) == segments.end()) {
    segments.push_back(compiled);
  }
  compiled->run(segment.inputs, segment.results);
}

void Call::add_break(std::string_view reason, std::string location) {
  Break entry{std::string(reason), std::move(location)};
  std::vector<Break>& breaks = summary.breaks;
  if (std::ranges::find(breaks, entry) == breaks.end()) breaks.push_back(std::move(entry));
}

void Call::note_break(std::string_view reason) { add_break(reason, source_location()); }

// Only the first effect is reported, since it may be the cause of the others.
void Call::note_effect(std::string_view reason) {
  if (trace && summary.breaks.empty()) note_break(reason);
}

void Call::note_op() {
  if (locates_ops_) op_locations.push_back(source_location());
}

void Call::note_gradient(GradSlot& slot) {
  if (std::exchange(known_[&slot], 0) == 0) return;
  GradientUse* use = trace ? &trace->gradients.emplace_back() : nullptr;
  Tensor gradient;
  {
    const GradientLock lock(slot);
    slots_.push_back(
        {Ref<GradSlot>::share(&slot), !slot.grad.defined() || slot.cleared, slot.cleared});
    if (use == nullptr) return;
    use->handovers = slot.handovers;
    put_gradient_state(use->before, slot.grad, slot.cleared);
    gradient = slot.grad;
  }
  const auto is_its_leaf = [&](const Tensor& x) {
    return x.defined() && x.impl().grad_slot.get() == &slot;
  };
  if (const auto leaf = std::ranges::find_if(arguments_, is_its_leaf); leaf != arguments_.end()) {
    use->argument = static_cast<int>(leaf - arguments_.begin());
  } else {
    use->slot = slots_.back().slot;
  }
  if (!gradient.defined()) return;
  if (gradient.is_selected_rows() || requires_grad(gradient)) {
    return note_effect("it found a gradient that is row-sparse, or has a graph of its own");
  }
  const int known = queue->input_count();
  use->port = queue->locate(gradient.impl().storage, byte_offset_of(gradient.impl())).buffer;
  if (use->port < known) note_effect("it also reaches a leaf's gradient in another way");
}

void Call::note_requires_grad_read(const Tensor& x) {
  const Ref<Storage>& storage = x.impl().storage;
  if (!trace || !summary.breaks.empty() || storage->buffer < 0) return;
  const auto is_its = [&](const Binding& input) { return input.storage.get() == storage.get(); };
  if (std::ranges::any_of(signature_->bindings, is_its)) return;
  if (std::exchange(known_[storage.get()], 0) != 0) trace->requires_grad_reads.push_back(storage);
}

// Whether some argument has a backward graph, other than as this very output of `node`.
bool Call::has_other_history(const Node& node, uint32_t slot) const {
  return std::ranges::any_of(arguments_, [&](const Tensor& x) {
    if (!x.defined() || !x.impl().node || !x.impl().requires_grad) return false;
    return x.impl().node.get() != &node || x.impl().slot != slot;
  });
}

// Leaves are judged in finish(): one that the function made itself is gone by then, and is
// harmless.
void Call::note_target(Node& node, uint32_t slot) {
  if (!trace || !has_other_history(node, slot)) return;
  if (node.leaf) {
    leaf_targets_.push_back(node.leaf);
  } else if (node.sequence <= start_) {
    note_effect(kHiddenPath);
  }
}

void Call::note_numbers(const Tensor& numbers, const std::function<Tensor()>& remake) {
  if (trace) trace->numbers.push_back({queue->locate(numbers.impl().storage, 0).buffer, remake});
}

void Call::note_pass(bool is_backward, uint64_t oldest) {
  backward_count_ += is_backward ? 1 : 0;
  if (!trace) return;
  if (oldest <= start_) note_effect("it ran backward through a graph that it did not build");
  trace->has_pass = true;
}

}  // namespace oarlock::jit
