#include "ops/autocast/one_op.h"

#include <algorithm>
#include <unordered_map>

#include "core/upcalls.h"
#include "dispatch/mode.h"
#include "oarlock/ops/elementwise/cast.h"
#include "ops/autocast/cast_policy.h"
#include "ops/common.h"

namespace oarlock {

namespace {

// The 16-bit copies of trained leaves. Only values are shared: each use gets a node of its own, so
// graphs stay apart, and the gradients of the uses add up in float32.
class WeightCasts {
 public:
  Tensor get(const Tensor& weight, DType dtype) {
    // A graph must hold its own cast, whose values come only with a replay.
    if (is_capturing()) return cast(make_alias(weight), dtype);
    const auto found = entries_.find(&weight.impl());
    if (found != entries_.end() && found->second.is_current(dtype)) return found->second.values;
    if (elements_ > sweep_at_) sweep();
    Tensor source = make_alias(weight);
    Tensor values = cast(source, dtype);
    entries_[&weight.impl()] = {weight, std::move(source), values, weight.inplace_version(),
                                thread_state.lazy};
    elements_ += weight.numel() + 1;
    return values;
  }

  void forget_recorded() {
    std::erase_if(entries_, [](const auto& item) { return item.second.lazy != nullptr; });
  }

 private:
  struct Entry {
    Tensor weight;
    Tensor source;  // The memory that it had.
    Tensor values;
    int64_t version = 0;
    // A static function must see the cast, or a skipped call would use the old values.
    const LazyContext* lazy = nullptr;

    bool is_current(DType dtype) const {
      return lazy == thread_state.lazy && values.dtype() == dtype &&
             values.inplace_version() == 0 && weight.inplace_version() == version &&
             weight.impl().storage.get() == source.impl().storage.get() &&
             weight.impl().offset == source.impl().offset && weight.shape() == source.shape() &&
             weight.strides() == source.strides();
    }
  };

  // Drops the leaves that nobody else holds, such as the inputs of earlier steps.
  void sweep() {
    std::erase_if(entries_, [](const auto& item) { return item.first->unique(); });
    elements_ = 0;
    for (const auto& [impl, entry] : entries_) elements_ += impl->numel + 1;
    sweep_at_ = 2 * elements_;
  }

  std::unordered_map<const TensorImpl*, Entry> entries_;
  int64_t elements_ = 0;
  int64_t sweep_at_ = 0;
};

class AutocastMode final : public Mode {
 public:
  AutocastMode() : Mode(Level::kAutocast) {}

  void run(OpCall& call, CallKind kind) override;
  std::optional<int64_t> key() const override {
    return reinterpret_cast<intptr_t>(current_cast_policy());
  }
};

// What a thread holds while it has a policy.
struct Session {
  WeightCasts weights;
  AutocastMode mode;
  ModeScope scope{mode};
};
thread_local std::unique_ptr<Session> session;

// A write by another library does not raise the version.
bool may_share_cast(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  return session && impl.grad_slot && !impl.node && !impl.storage->is_shared();
}

bool is_castable(const Tensor& x) {
  return x.defined() && !x.impl().weak && (x.dtype() == kFloat32 || is_half(x.dtype()));
}

bool is_wider_than_float32(const Tensor& x) {
  return x.defined() && !x.impl().weak && (x.dtype() == kFloat64 || is_complex(x.dtype()));
}

// Views must alias their operand. Ops without a gradient make masks, positions or statistics, or
// are part of something larger.
bool takes_casts(const OpDef& op) {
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

}  // namespace

const CastPolicy* exchange_cast_policy(const CastPolicy* policy) {
  const CastPolicy* outer = std::exchange(thread_state.cast_policy, policy);
  if (policy != nullptr) {
    if (!session) session = std::make_unique<Session>();
  } else if (thread_state.paused_cast_policies == 0) {
    session.reset();
  } else {
    std::exchange(session->weights, {});  // The mode stays, for the policy that comes back.
  }
  return outer;
}

RecordedCasts::~RecordedCasts() {
  if (thread_state.modes != nullptr && session) session->weights.forget_recorded();
}

amp::AutoCast::AutoCast(const AutoCastOptions& options)
    : outer_(exchange_cast_policy(CastPolicy::of(options))) {}

amp::AutoCast::~AutoCast() { exchange_cast_policy(outer_); }

void OperandCasts::choose_dtype(const OpDef& op, Inputs operands) {
  std::optional<DType> common;
  for (int i = 0; i < operands.size(); ++i) {
    const Tensor& x = operands[i];
    if (is_wider_than_float32(x)) return;
    if (is_castable(x)) common = common.value_or(x.dtype()) == x.dtype() ? x.dtype() : kFloat32;
  }
  dtype_ = policy_->dtype_for(op);
  if (dtype_) return;
  dtype_ = common;
  promotes_ = common == kFloat32;
}

Tensor OperandCasts::operator()(const Tensor& x) const {
  if (!dtype_ || !is_castable(x) || x.dtype() == *dtype_) return x;
  if (!is_half(*dtype_) || !may_share_cast(x)) return cast(x, *dtype_);
  return cast_with_values(x, session->weights.get(x, *dtype_));
}

Tensor OperandCasts::unless_wide(const Tensor& x) const {
  return dtype_ && is_castable(x) && x.dtype() != *dtype_ ? cast(x, kFloat32) : x;
}

void AutocastMode::run(OpCall& call, CallKind kind) {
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

}  // namespace oarlock
