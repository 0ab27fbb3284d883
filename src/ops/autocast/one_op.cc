#include "ops/autocast/one_op.h"

#include <algorithm>
#include <unordered_map>

#include "core/upcalls.h"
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
    // A device graph must contain its own cast, whose values exist only after a replay.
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

  void forget_deferred() {
    std::erase_if(entries_, [](const auto& item) { return item.second.lazy != nullptr; });
  }

 private:
  struct Entry {
    Tensor weight;
    Tensor source;  // The memory that the weight had.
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

thread_local WeightCasts weight_casts;

// A write by another library does not raise the version.
bool may_share_cast(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  return impl.grad_slot && !impl.node && !impl.storage->is_shared() && !is_transformed();
}

bool is_castable(const Tensor& x) {
  return x.defined() && !x.impl().weak && (x.dtype() == kFloat32 || is_half(x.dtype()));
}

bool is_wider_than_float32(const Tensor& x) {
  return x.defined() && !x.impl().weak && (x.dtype() == kFloat64 || is_complex(x.dtype()));
}

}  // namespace

// The cache is emptied before the tensors are freed, since that may run the user's code.
void forget_weight_casts() { const WeightCasts dropped = std::exchange(weight_casts, {}); }

void forget_deferred_weight_casts() { weight_casts.forget_deferred(); }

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
  return cast_with_values(x, weight_casts.get(x, *dtype_));
}

Tensor OperandCasts::unless_wide(const Tensor& x) const {
  return dtype_ && is_castable(x) && x.dtype() != *dtype_ ? cast(x, kFloat32) : x;
}

}  // namespace oarlock
