#include "transforms/autocast.h"

#include <optional>

#include "dispatch/mode.h"
#include "ops/autocast/cast_policy.h"
#include "ops/autocast/one_op.h"

namespace oarlock {
namespace {

// Views must alias their operand. Ops without a gradient make masks, positions or statistics, or
// are part of something larger, unless they ask for float32.
bool takes_casts(const OpDef& op) {
  if (op.amp.precision == AmpClass::kFloat32 && op.vjp == nullptr) return true;
  return op.vjp != nullptr && op.kind != OpKind::kView && op.writes == 0 &&
         op.amp.precision != AmpClass::kNever;
}

// Whether an element-wise op would compute in float32 by the rules of promotion.
bool promotes_itself(const OpDef& op, Inputs inputs) {
  for (int i = 0; i < inputs.size() && op.kind == OpKind::kElementwise; ++i) {
    if (inputs[i].dtype() == kFloat32 && inputs[i].ndim() > 0) return true;
  }
  return false;
}

// A thread has one, since an inner policy replaces the outer one.
class AutocastMode final : public Mode {
 public:
  AutocastMode() : Mode(Level::kAutocast) {}

  void run(OpCall& call, CallKind kind) override {
    const OpDef& op = call.op;
    const Inputs inputs = call.inputs;
    if (kind != CallKind::kApply || current_cast_policy() == nullptr || !takes_casts(op)) {
      const AutoCastOff off;
      return pass_on(call, kind);
    }
    const OperandCasts cast(op, inputs);
    if (cast.promotes() && promotes_itself(op, inputs)) return pass_on(call, kind);
    Tensors operands;
    for (int i = 0; i < inputs.size(); ++i) operands.push_back(cast(inputs[i]));
    const TensorRefs references(operands.begin(), operands.end());
    OpCall with_casts(op, references, call.attrs);
    pass_on(with_casts, kind);
    call.outputs = std::move(with_casts.outputs);
  }

  std::optional<int64_t> key() const override {
    return reinterpret_cast<intptr_t>(current_cast_policy());
  }

 private:
  ModeScope scope_{*this};
};

thread_local std::optional<AutocastMode> mode;

}  // namespace

const CastPolicy* exchange_cast_policy(const CastPolicy* policy) {
  const CastPolicy* outer = std::exchange(thread_state.cast_policy, policy);
  if (policy != nullptr) {
    if (!mode) mode.emplace();
    return outer;
  }
  // A hook may get here from inside an op, whose AutoCastOff is going to restore a policy.
  if (thread_state.paused_cast_policies == 0) mode.reset();
  forget_weight_casts();
  return outer;
}

amp::AutoCast::AutoCast(const AutoCastOptions& options)
    : outer_(exchange_cast_policy(CastPolicy::of(options))) {}

amp::AutoCast::~AutoCast() { exchange_cast_policy(outer_); }

}  // namespace oarlock
