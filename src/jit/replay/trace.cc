#include "jit/replay/trace.h"

#include <algorithm>
#include <cstring>

#include "autograd/hooks.h"
#include "core/device.h"
#include "core/tools.h"
#include "dispatch/autotune.h"
#include "dispatch/logical_layout.h"
#include "dispatch/mode.h"
#include "oarlock/autograd.h"

namespace oarlock::jit {
namespace {

template <class Owner>
bool has_hooks(const Ref<Owner>& owner) {
  return owner && owner->extras.find() != nullptr && !hooks_in(*owner->extras.find()).empty();
}

bool has_hooks(const TensorImpl& x) { return has_hooks(x.node) || has_hooks(x.grad_slot); }

// The same memory, or memory that was made anew with the same contents.
bool is_alike(const Binding& a, const Binding& b, bool is_written) {
  if (a.byte_offset != b.byte_offset ||
      static_cast<bool>(a.storage) != static_cast<bool>(b.storage))
    return false;
  if (a.storage.get() == b.storage.get()) return true;
  const Storage& x = *a.storage;
  const Storage& y = *b.storage;
  return !is_written && x.place.is_cpu() && y.place.is_cpu() && x.bytes == y.bytes &&
         (x.bytes == 0 || std::memcmp(x.handle, y.handle, x.bytes) == 0);
}

// The position of the first op that differs, or the length of both.
size_t first_other_op(const KernelGraph& now, const KernelGraph& before,
                      const std::vector<bool>& is_changed) {
  const auto inputs = std::ranges::count(before.buffers, Buffer::Kind::kInput, &Buffer::kind);
  const auto is_same = [&](const std::vector<Value>& a, const std::vector<Value>& b) {
    return std::ranges::equal(a, b, [&](const Value& x, const Value& y) {
      if (!x.defined() || !y.defined()) return x.defined() == y.defined();
      const bool is_input = now.buffers[x.buffer].kind == Buffer::Kind::kInput;
      if (is_input) return x == y && !is_changed[x.buffer];
      // Made buffers are numbered after the inputs, whose count may differ.
      return x.lies_like(y) && x.buffer - std::ssize(is_changed) == y.buffer - inputs;
    });
  };
  const auto matches = [&](const Instruction& a, const Instruction& b) {
    return a.op == b.op && a.attrs == b.attrs && is_same(a.inputs, b.inputs) &&
           is_same(a.outputs, b.outputs);
  };
  return std::ranges::mismatch(now.instructions, before.instructions, matches).in1 -
         now.instructions.begin();
}

}  // namespace

Signature::Signature(int64_t variant, int64_t version, const std::vector<Tensor>& arguments)
    : version(version) {
  cells.reserve(5 + 8 * arguments.size());
  bindings.reserve(arguments.size());
  cells.insert(cells.end(),
               {variant, static_cast<int64_t>(get_default_dtype()), default_place().id,
                (is_grad_enabled() ? 2 : 0) + (thread_state.packs_saved_values ? 1 : 0)});
  ModeStack::append_keys(cells);
  for (const Tensor& x : arguments) {
    if (x.defined() && x.is_selected_rows()) {
      obstacle = "an argument is row-sparse";
      return;
    }
    const size_t known = bindings.size();
    put_bound(cells, x, bindings);
    if (!x.defined()) continue;
    const TensorImpl& impl = x.impl();
    if (impl.storage->owner == Storage::Owner::kForeign) {
      obstacle = "an argument is memory that another library shares";
    }
    cells.push_back((requires_grad(x) ? 1 : 0) + (impl.node ? 2 : 0) + (impl.base ? 4 : 0) +
                    (any_hook_exists() && has_hooks(impl) ? 8 : 0) +
                    (has_logical_layout(x) ? 16 : 0));
    if (has_logical_layout(x)) {
      const Membership member = membership_of(x);
      cells.insert(cells.end(), {member.logical.offset, member.shares_history ? 1 : 0});
      put(cells, member.logical.strides);
    }
    if (bindings.size() > known) continue;
    // The aliasing between this argument and the others on its storage.
    for (const Tensor& other : arguments) {
      if (!other.defined() || other.impl().storage.get() != impl.storage.get()) continue;
      const TensorImpl* base = other.impl().base.get();
      cells.push_back((other.is_same(x) ? 1 : 0) + (base == &impl ? 2 : 0) +
                      (impl.base.get() == &other.impl() ? 4 : 0) +
                      (impl.base.get() == base ? 8 : 0));
    }
  }
}

bool Signature::has_current_modes() const {
  const Cells now = Signature(cells[0], version, {}).cells;
  return std::ranges::mismatch(now, cells).in1 == now.end();
}

Trace::Pin Trace::Pin::of(const Tensor& x) {
  return x.defined() ? Pin{&x.impl(), x.impl().storage.get(), x.impl().offset} : Pin{};
}

bool Trace::competes_with(const Trace& other) const {
  const auto is_same = [](const GradientUse& a, const GradientUse& b) {
    return a.argument == b.argument && a.slot.get() == b.slot.get() && a.before == b.before;
  };
  // Two traces coexist only if they find one leaf's gradient in different states.
  const auto [mine, theirs] = std::ranges::mismatch(gradients, other.gradients, is_same);
  return signature == other.signature &&
         (mine == gradients.end() || theirs == other.gradients.end() ||
          mine->argument != theirs->argument || mine->slot.get() != theirs->slot.get());
}

std::string Trace::difference_from(const Trace& earlier,
                                   const std::vector<std::string>& locations) const {
  const std::vector<Binding>& before = earlier.routine.inputs;
  std::vector<bool> is_changed(routine.inputs.size());
  for (int i = 0; i < std::ssize(is_changed); ++i) {
    is_changed[i] =
        i >= std::ssize(before) ||
        !is_alike(routine.inputs[i], before[i], std::ranges::binary_search(written_ports, i));
  }
  if (routine.key != earlier.routine.key ||
      std::ranges::find(is_changed, true) != is_changed.end()) {
    const KernelGraph graph = decode_segment(routine.key);
    const size_t at = first_other_op(graph, decode_segment(earlier.routine.key), is_changed);
    if (at == graph.instructions.size()) return "it ran fewer ops, or kept other tensors";
    return fmt::format("op {}, {}{}{}, is new or has another operand", at,
                       graph.describe(graph.instructions[at]), locations.empty() ? "" : " at ",
                       locations.empty() ? "" : locations[at]);
  }
  const auto same_leaf = [](const GradientUse& a, const GradientUse& b) {
    return a.argument == b.argument && a.slot.get() == b.slot.get() && a.port == b.port;
  };
  if (outcome.cells != earlier.outcome.cells || label != earlier.label ||
      backward_count != earlier.backward_count ||
      !std::ranges::equal(gradients, earlier.gradients, same_leaf) ||
      !std::ranges::equal(numbers, earlier.numbers, {}, &Numbers::port, &Numbers::port)) {
    return "it returned something else, or left other gradients";
  }
  return {};
}

void Trace::confirm(const Trace& earlier, const std::vector<const void*>& captured) {
  for (size_t i = 0; i < pins.size(); ++i) {
    const Pin& before = earlier.pins[i];
    if (pins[i].handle != before.handle) pins[i].handle = nullptr;
    if (pins[i].storage != before.storage || pins[i].offset != before.offset) pins[i] = {};
  }
  std::vector<bool> is_constant(routine.inputs.size());
  for (size_t i = 0; i < is_constant.size(); ++i) {
    Storage* storage = routine.inputs[i].storage.get();
    is_constant[i] = storage != earlier.routine.inputs[i].storage.get() &&
                     std::ranges::find(captured, storage) == captured.end();
    if (storage != nullptr) storage->watched = true;
  }
  for (const Ref<Storage>& storage : std::exchange(requires_grad_reads, {}))
    storage->watched = true;
  const bool has_same_constants = earlier.is_confirmed() && is_constant == earlier.constant_ports;
  if (has_same_constants) {
    routine.compiled = earlier.routine.compiled;
  } else {
    routine.compile(is_constant);
  }
  constant_ports = std::move(is_constant);
}

std::optional<Trace::Bound> Trace::bind(const Signature& call,
                                        const std::vector<Tensor>& arguments) const {
  for (size_t i = 0; i < pins.size(); ++i) {
    const Pin& pin = pins[i];
    const Pin now = Pin::of(arguments[i]);
    if (pin.handle != nullptr && pin.handle != now.handle) return std::nullopt;
    if (pin.storage != nullptr && (pin.storage != now.storage || pin.offset != now.offset)) {
      return std::nullopt;
    }
  }
  // A leaf that shares an argument's memory is not watched, so a new hook on it advances no epoch.
  const auto is_pinned = [](const Pin& pin) { return pin.storage != nullptr; };
  const auto is_hooked = [](const GradientUse& use) { return has_hooks(use.slot); };
  if (backward_count > 0 && any_hook_exists() && std::ranges::any_of(pins, is_pinned) &&
      std::ranges::any_of(gradients, is_hooked)) {
    return std::nullopt;
  }
  Bound bound{{}, Frame(routine)};
  std::vector<Binding>& inputs = bound.frame.inputs;
  const auto is_bound = [&](const Storage* storage) {
    return std::ranges::any_of(inputs,
                               [&](const Binding& x) { return x.storage.get() == storage; });
  };
  for (size_t i = 0; i < call.bindings.size(); ++i) {
    const Binding& binding = call.bindings[i];
    if (binding.storage->watched && is_bound(binding.storage.get())) return std::nullopt;
    if (reinterprets && binding.byte_offset % kWidestItem != 0) return std::nullopt;
    inputs[i] = binding;
  }
  for (const GradientUse& use : gradients) {
    const Tensor* gradient = bound.gradients.take(use.slot_among(arguments), use.before);
    if (gradient == nullptr) return std::nullopt;
    if (use.port < 0) continue;
    const TensorImpl& impl = gradient->impl();
    if (!is_sole_owner(*gradient) && is_bound(impl.storage.get())) return std::nullopt;
    inputs[use.port] = {impl.storage, byte_offset_of(impl)};
  }
  return bound;
}

std::vector<Tensor> Trace::repeat(Bound bound, const std::vector<Tensor>& arguments) const {
  Frame& frame = bound.frame;
  for (const Numbers& entry : numbers) frame.inputs[entry.port] = {entry.remake().impl().storage};
  frame.run();
  std::vector<Tensor> results = outcome.repeat(frame, arguments, gradients, bound.gradients);
  frame.inputs.clear();
  frame.results.clear();
  bound.gradients.give_back();
  for (int i = 0; i < backward_count; ++i) advance_autotune_step();
  if (has_pass) run_final_hooks();
  return results;
}

}  // namespace oarlock::jit
