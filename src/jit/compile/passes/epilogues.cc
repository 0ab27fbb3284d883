// An instruction whose result has one reader moves down into that reader's place, and both become
// one. It makes only a temporary and cannot fail, so no error can tell that it ran later.
#include "jit/compile/passes/epilogues.h"

#include <bit>
#include <functional>
#include <optional>

#include "jit/compile/passes/rewriting.h"
#include "op/attrs/batch_norm.h"
#include "op/attrs/epilogue.h"

namespace oarlock::jit {
namespace {

using namespace epilogue;

const OpHandle kAdd("add");
const OpHandle kBatchNorm("batch_norm");
const OpHandle kBatchNormGrad("batch_norm_grad");
const OpHandle kConv("conv");
const OpHandle kConvInputGrad("conv_input_grad");
const OpHandle kFusedBatchNorm("fused_batch_norm");
const OpHandle kFusedBatchNormGrad("fused_batch_norm_grad");
const OpHandle kFusedConv("fused_conv");

struct ActivationOp {
  OpHandle op;
  Activation activation;
};
const std::array kActivations = {
    ActivationOp{OpHandle("relu"), Activation::kRelu},
    ActivationOp{OpHandle("hardtanh"), Activation::kHardtanh},
    ActivationOp{OpHandle("leaky_relu"), Activation::kLeakyRelu},
    ActivationOp{OpHandle("hardswish"), Activation::kHardswish},
    ActivationOp{OpHandle("sigmoid"), Activation::kSigmoid},
    ActivationOp{OpHandle("silu"), Activation::kSilu},
    ActivationOp{OpHandle("gelu"), Activation::kGelu},
};
const std::array kGradients = {
    ActivationOp{OpHandle("relu_grad"), Activation::kRelu},
    ActivationOp{OpHandle("hardswish_grad"), Activation::kHardswish},
    ActivationOp{OpHandle("silu_grad"), Activation::kSilu},
};

Activation find_in(std::span<const ActivationOp> table, const Instruction& instruction) {
  for (const auto& [op, activation] : table) {
    if (instruction.is(op)) return activation;
  }
  return Activation::kNone;
}

template <class T>
Dims cells_of(const T& attrs) {
  const auto cells = std::bit_cast<std::array<int64_t, sizeof(T) / sizeof(int64_t)>>(attrs);
  return {cells.data(), cells.data() + cells.size()};
}

bool has_channels_innermost(const Value& value) {
  const auto& [shape, strides, offset] = value.geometry;
  return shape.size() >= 2 && same_strides(shape, strides, channels_last_strides(shape));
}

// An instruction as a fused one, to which steps can be added in the epilogue's order.
class Fused {
 public:
  static std::optional<Fused> of(const Instruction& head) {
    Fused fused;
    fused.inputs_.resize(kInputCount);
    if (head.is(kBatchNorm)) {
      fused.inputs_[kX] = head.inputs[0];
      fused.add_norm(head);
    } else if (head.is(kFusedBatchNorm)) {
      fused.steps_ = Attrs(head.attrs).as<EpilogueAttrs>();
      fused.inputs_ = head.inputs;
    } else if (head.is(kFusedConv)) {
      fused.conv_ = Attrs(head.attrs).as<FusedConvAttrs>();
      fused.steps_ = fused.conv_->epilogue;
      fused.inputs_ = head.inputs;
    } else if (head.is(kConv) || head.is(kConvInputGrad)) {
      fused.conv_ = {Attrs(head.attrs).as<ConvAttrs>(), head.is(kConvInputGrad) ? 1 : 0, {}};
      std::ranges::copy(head.inputs, fused.inputs_.begin());
    } else {
      return std::nullopt;
    }
    return has_channels_innermost(head.outputs[0]) ? std::optional(fused) : std::nullopt;
  }

  // Adds `next`, whose operand `side` is the result so far.
  bool add(const Instruction& next, int side) {
    if (steps_.activation != Activation::kNone) return false;
    if (next.is(kAdd)) return add_operand(next.inputs[1 - side], next.outputs[0].geometry.shape);
    if (side != 0) return false;
    if (next.is(kBatchNorm)) return is_open_from(kMean) && add_norm(next);
    steps_.activation = find_in(kActivations, next);
    if (steps_.activation == Activation::kNone) return false;
    for (size_t i = 1; i < next.inputs.size(); ++i) {
      if (next.inputs[i].numel() != 1) return false;
      inputs_[kFirstNumber + i - 1] = next.inputs[i];
    }
    return true;
  }

  void replace(Instruction& instruction) {
    if (conv_) conv_->epilogue = steps_;
    instruction.op = conv_ ? &*kFusedConv : &*kFusedBatchNorm;
    instruction.attrs = conv_ ? cells_of(*conv_) : cells_of(steps_);
    instruction.inputs = std::move(inputs_);
  }

 private:
  bool is_open_from(Input first) const {
    return std::none_of(inputs_.begin() + first, inputs_.end(), std::mem_fn(&Value::defined));
  }

  bool add_norm(const Instruction& norm) {
    std::copy(norm.inputs.begin() + 1, norm.inputs.end(), inputs_.begin() + kNormWeight);
    steps_.epsilon = Attrs(norm.attrs).as<BatchNormAttrs>().epsilon;
    return true;
  }

  bool add_operand(Value other, const Shape& shape) {
    const auto& [sizes, strides, offset] = other.geometry;
    if (sizes == shape) {
      if (!is_open_from(kResidual) || !has_channels_innermost(other)) return false;
      inputs_[kResidual] = std::move(other);
      return true;
    }
    // The test of Winograd's accuracy counts the bias, so that could change the bits.
    if (conv_ && is_3x3_of_stride_1(conv_->conv.window)) return false;
    const int axis = sizes.size() - shape.size() + 1;
    if (!is_open_from(kBias) || axis < 0 || sizes[axis] != shape[1] || other.numel() != shape[1]) {
      return false;
    }
    other.geometry = Geometry{{shape[1]}, {strides[axis]}, offset};
    inputs_[kBias] = std::move(other);
    return true;
  }

  std::optional<FusedConvAttrs> conv_;
  EpilogueAttrs steps_;
  std::vector<Value> inputs_;
};

class Fuser {
 public:
  explicit Fuser(KernelGraph& graph) : graph_(graph) {}

  // Calls fuse(instruction) in order. It returns the instruction that it has absorbed, if any.
  void run(Instruction* (Fuser::*fuse)(Instruction&) const) {
    uses_ = graph_.use_counts();
    writers_.assign(graph_.buffers.size(), nullptr);
    for (Instruction& instruction : graph_.instructions) {
      Instruction* absorbed = suits(instruction) ? (this->*fuse)(instruction) : nullptr;
      if (absorbed != nullptr) absorbed->op = nullptr;
      instruction.for_each_write(
          [&](const Value& value) { writers_[value.buffer] = &instruction; });
    }
    filter(graph_, [](const Instruction& instruction) { return instruction.op != nullptr; });
  }

  Instruction* fuse_forward(Instruction& next) const {
    // First the later of two operands' makers, so that the earlier one's operands do not live
    // longer.
    if (!next.is(kAdd)) return absorb(next, 0);
    const int side = writer(next.inputs[1]) > writer(next.inputs[0]) ? 1 : 0;
    Instruction* head = absorb(next, side);
    return head != nullptr ? head : absorb(next, 1 - side);
  }

  Instruction* absorb(Instruction& next, int side) const {
    Instruction* head = sole_maker(next.inputs[side]);
    if (head == nullptr || !next.outputs[0].lies_like(head->outputs[0])) return nullptr;
    std::optional<Fused> fused = Fused::of(*head);
    if (!fused || !fused->add(next, side)) return nullptr;
    fused->replace(next);
    next.origin = head->origin;
    return head;
  }

  // The operands of batch norm and of its gradient are x, weight, bias or gradient, mean, variance.
  Instruction* fuse_backward(Instruction& gradient) const {
    Instruction* gate = gradient.is(kBatchNormGrad) ? sole_maker(gradient.inputs[2]) : nullptr;
    const Activation activation = gate != nullptr ? find_in(kGradients, *gate) : Activation::kNone;
    if (activation == Activation::kNone) return nullptr;
    const Instruction* norm = maker(gate->inputs[1]);
    if (activation == Activation::kRelu) {  // Its rule reads its result, not its operand.
      if (norm == nullptr || find_in(kActivations, *norm) != activation) return nullptr;
      norm = maker(norm->inputs[0]);
    }
    if (norm == nullptr || !norm->is(kBatchNorm) || norm->attrs != gradient.attrs ||
        gate->inputs[0].geometry.shape != norm->outputs[0].geometry.shape) {
      return nullptr;
    }
    for (const int i : {0, 1, 3, 4}) {
      if (norm->inputs[i] != gradient.inputs[i]) return nullptr;
    }
    gradient.op = &*kFusedBatchNormGrad;
    gradient.attrs =
        cells_of(FusedBatchNormGradAttrs{Attrs(norm->attrs).as<BatchNormAttrs>(), activation});
    gradient.inputs[2] = gate->inputs[0];
    gradient.inputs.push_back(norm->inputs[2]);
    return gate;
  }

 private:
  bool suits(const Instruction& instruction) const {
    bool fits = instruction.place.is_cpu() && !instruction.overwrites && !instruction.may_fail &&
                !instruction.inputs.empty();
    instruction.for_each_use([&](const Value& value, bool /*is_output*/) {
      fits &= value.dtype == kFloat32 && graph_.buffers[value.buffer].place.is_cpu();
    });
    return fits;
  }

  Instruction* writer(const Value& value) const {
    return value.defined() ? writers_[value.buffer] : nullptr;
  }

  // The instruction whose result this is, if it would give the same result now.
  Instruction* maker(const Value& value) const {
    Instruction* made = writer(value);
    if (made == nullptr || made->op == nullptr || made->outputs.size() != 1 ||
        made->outputs[0] != value || !suits(*made)) {
      return nullptr;
    }
    const auto is_changed = [&](const Value& operand) { return writer(operand) > made; };
    return std::ranges::any_of(made->inputs, is_changed) ? nullptr : made;
  }

  Instruction* sole_maker(const Value& value) const {
    Instruction* made = maker(value);
    return made != nullptr && uses_[value.buffer] == 2 &&
                   graph_.buffers[value.buffer].kind == Buffer::Kind::kTemporary
               ? made
               : nullptr;
  }

  KernelGraph& graph_;
  std::vector<int> uses_;
  std::vector<Instruction*> writers_;  // By buffer: the latest so far.
};

}  // namespace

void fuse_epilogues(KernelGraph& graph) {
  Fuser fuser(graph);
  fuser.run(&Fuser::fuse_backward);
  fuser.run(&Fuser::fuse_forward);
}

}  // namespace oarlock::jit
