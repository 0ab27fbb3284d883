#include "jit/compile/passes/pool_first.h"

#include <algorithm>

#include "op/attrs/reduction.h"
#include "op/attrs/window.h"

namespace oarlock::jit {
namespace {

const OpHandle kRelu("relu");
const OpHandle kReluGrad("relu_grad");
const OpHandle kMaxPool2d("max_pool2d");
const OpHandle kMaxPool2dGrad("max_pool2d_grad");
const OpHandle kSum("sum");

// A window of padding alone has no maximum that relu would leave as it is.
bool has_input_in_every_window(const Instruction& pool) {
  return std::ranges::all_of(Attrs(pool.attrs).as<PoolAttrs>().window, [](const WindowAxis& axis) {
    return axis.before < axis.kernel && (axis.output - 1) * axis.stride - axis.before < axis.input;
  });
}

class Swapper {
 public:
  explicit Swapper(KernelGraph& graph)
      : graph_(graph), writes_(graph.write_counts()), uses_(graph.use_counts()) {}

  void try_at(Instruction* relu) {
    Instruction* pool = relu + 1;
    if (!are_chained(relu, kRelu, kMaxPool2d) || !has_input_in_every_window(*pool)) return;
    const Value active = relu->outputs[0];
    const Value pooled = pool->outputs[0];
    const Value mask = pool->outputs[1];
    if (!relu->inputs[0].lies_like(at_offset_of(active, relu->inputs[0])) ||
        pooled.numel() >= active.numel()) {
      return;
    }
    // The argmax changes in windows with nothing above zero, so its only use must be relu's
    // gradient.
    Instruction* unpool = mask.defined() ? find_gradient(pool, active, mask) : nullptr;
    if (mask.defined() && (unpool == nullptr || writes_[pooled.buffer] != 1)) return;
    if (!is_temporary_with(active, mask.defined() ? 3 : 2)) return;

    pool->inputs[0] = relu->inputs[0];
    pool->outputs[0] = relu->inputs[0] = new_temporary_like(pooled);
    relu->outputs[0] = pooled;
    std::swap(*relu, *pool);
    if (unpool != nullptr) swap_gradients(unpool, pooled);
  }

 private:
  static Value at_offset_of(Value value, const Value& other) {
    value.geometry.offset = other.geometry.offset;
    return value;
  }

  // Whether the next instruction's first operand is the result of `first`.
  static bool are_chained(const Instruction* first, const OpHandle& op, const OpHandle& next) {
    const Instruction* second = first + 1;
    return first->is(op) && second->is(next) && first->place.is_cpu() && !first->overwrites &&
           !second->overwrites && second->inputs[0] == first->outputs[0];
  }

  bool is_temporary_with(const Value& value, int uses) const {
    return graph_.buffers[value.buffer].kind == Buffer::Kind::kTemporary &&
           uses_[value.buffer] == uses;
  }

  Instruction* end() const { return graph_.instructions.data() + graph_.instructions.size(); }

  Instruction* find_gradient(Instruction* pool, const Value& active, const Value& mask) const {
    if (!is_temporary_with(mask, 2)) return nullptr;
    for (Instruction* unpool = pool + 1; unpool + 1 < end(); ++unpool) {
      if (!are_chained(unpool, kMaxPool2dGrad, kReluGrad) || unpool->inputs[1] != mask) continue;
      const Instruction& gate = unpool[1];
      const bool fits = gate.inputs[1] == active && is_temporary_with(gate.inputs[0], 2) &&
                        gate.outputs[0].lies_like(unpool->outputs[0]);
      return fits ? unpool : nullptr;
    }
    return nullptr;
  }

  void swap_gradients(Instruction* unpool, const Value& pooled) {
    Instruction* gate = unpool + 1;
    const Value gated = new_temporary_like(pooled);
    const Value gradient = gate->outputs[0];
    gate->inputs = {unpool->inputs[0], pooled};
    ++uses_[pooled.buffer];
    gate->outputs[0] = unpool->inputs[0] = gated;
    unpool->outputs[0] = gradient;
    std::swap(*unpool, *gate);

    // A bias sums whole planes, whose totals unpooling does not change but for 16-bit rounding.
    if (is_half(gradient.dtype) || writes_[gradient.buffer] != 1) return;
    for (Instruction* sum = gate + 1; sum < end(); ++sum) {
      if (!sum->is(kSum) || sum->inputs[0] != gradient) continue;
      const int64_t axes = Attrs(sum->attrs).as<ReduceAttrs>().axes;
      if (has_axis(axes, 2) && has_axis(axes, 3)) sum->inputs[0] = gated;
    }
  }

  Value new_temporary_like(Value value) {
    value.buffer = static_cast<int>(graph_.buffers.size());
    graph_.buffers.push_back({.bytes = value.numel() * item_size(value.dtype)});
    writes_.push_back(1);
    uses_.push_back(0);  // It takes no part in another swap.
    return value;
  }

  KernelGraph& graph_;
  std::vector<int> writes_;
  std::vector<int> uses_;
};

}  // namespace

void pool_before_relu(KernelGraph& graph) {
  Swapper swapper(graph);
  for (size_t i = 0; i + 1 < graph.instructions.size(); ++i) {
    swapper.try_at(&graph.instructions[i]);
  }
}

}  // namespace oarlock::jit
