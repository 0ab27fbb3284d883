#include "ops/tensor/in_place.h"

#include "dispatch/logical_layout.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/autocast/state.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {

void apply_in_place(const OpDef& op, const Tensor& x, const Tensor& other) {
  prepare_to_write(x);
  const bool keeps_dtype = other.dtype() == x.dtype() && is_inexact(x.dtype());
  if (keeps_dtype && !begin_recorded_write(x, other, op.name)) return apply_into(op, x, {x, other});
  const AutoCastOff off;
  // What the rule saves must outlive the write.
  const bool saves = may_be_differentiated({x, other}) && (op.saves[0] | op.saves[1]) != 0;
  const auto kept = [&](const Tensor& value) {
    return saves && value.impl().storage.get() == x.impl().storage.get() ? clone(value) : value;
  };
  store_result(x, apply(op, {kept(x), kept(other)}), op.name);
}

bool try_in_place(const OpDef& op, Inputs inputs) {
  const Tensor& x = inputs[0];
  prepare_to_write(x);
  if (!is_floating(x.dtype()) || may_be_differentiated({x})) return false;
  if (begin_recorded_write(x, x, op.name)) return false;
  apply_into(op, x, inputs);
  return true;
}

Tensor kept_for_backward(const Tensor& x) { return may_be_differentiated({x}) ? clone(x) : x; }

void check_fits(const Tensor& x, const Tensor& result, std::string_view op) {
  check(result.shape() == x.shape(), op,
        "a result of shape {} does not fit a destination of shape {}", result.shape(), x.shape());
  check_type(kind_of(result.dtype()) <= kind_of(x.dtype()), op,
             "a {} result cannot be stored in place of {}", result.dtype(), x.dtype());
}

void store_result(const Tensor& x, const Tensor& result, std::string_view op) {
  check_fits(x, result, op);
  x.copy_(result);
}

Tensor assign(const Tensor& x, const Operand& value) {
  prepare_to_write(x);
  const Tensor base = x.impl().base ? Tensor(x.impl().base) : x;
  if (!is_grad_enabled() || base.stop_gradient() || !base.is_leaf()) return x.copy_(value);
  if (!value.is_tensor() || value.tensor().stop_gradient()) {
    const NoGrad no_grad;
    return x.copy_(value);
  }
  if (!base.is_same(x)) return x.copy_(value);  // Which refuses.
  {
    const NoGrad no_grad;
    x.copy_(value);
  }
  if (x.is_same(value.tensor())) return x;
  x.set_stop_gradient(true);
  take_history(x, value.tensor());
  return x;
}

}  // namespace oarlock
