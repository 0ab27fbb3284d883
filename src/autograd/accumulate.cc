// Summing gradients, and the gradient that a leaf keeps.
#include "autograd/accumulate.h"

#include "ops/common.h"

namespace oarlock {
namespace {

// Kernels never run under a slot's mutex: a long one lets other interpreter threads in, and one of
// those could wait for the mutex while holding the interpreter's lock.
Tensor take_gradient(GradSlot& slot) {
  Tensor stale;  // Freed after the lock.
  const std::lock_guard lock(mutex_of(&slot));
  if (std::exchange(slot.cleared, false)) stale = std::move(slot.grad);
  return std::move(slot.grad);
}

// A leaf's gradient is contiguous and its own, since later passes add to it in place.
Tensor owned(const Tensor& gradient) {
  if (!gradient.is_contiguous()) return contiguous(gradient);
  if (requires_grad(gradient) || !is_sole_owner(gradient)) return clone(gradient);
  return gradient.impl().base ? gradient.detach() : gradient;
}

}  // namespace

Tensor conform(Tensor gradient, const Shape& shape, DType dtype, Place place) {
  if (!(gradient.shape() == shape)) gradient = sum_to(gradient, shape);
  if (gradient.dtype() != dtype) gradient = cast(gradient, dtype);
  if (gradient.place() != place) gradient = gradient.to(place);
  return gradient;
}

void add_gradient(Tensor& total, Tensor addend) {
  if (!total.defined()) {
    total = std::move(addend);
    return;
  }
  if (!is_grad_enabled()) {
    if (!is_sole_owner(total)) std::swap(total, addend);
    if (is_sole_owner(total) && !requires_grad(total)) {
      total.add_(addend);
      return;
    }
  }
  total = total + addend;
}

void accumulate_into_leaf(GradSlot& slot, Tensor gradient) {
  if (!is_grad_enabled() && requires_grad(gradient)) gradient = gradient.detach();
  // Another thread may store a gradient while this one adds; that one is then added too.
  for (bool is_owned = false;; is_owned = true) {
    if (Tensor stored = take_gradient(slot); !stored.defined()) {
      if (!is_owned) gradient = owned(gradient);
    } else if (is_grad_enabled() || requires_grad(stored)) {
      gradient = stored + gradient;
    } else {
      gradient = stored.add_(gradient);
    }
    const std::lock_guard lock(mutex_of(&slot));
    if (slot.orphaned) return;
    if (!slot.grad.defined()) {
      slot.grad = std::move(gradient);
      slot.cleared = false;
      return;
    }
  }
}

bool Tensor::stop_gradient() const { return !requires_grad(*this); }

const Tensor& Tensor::set_stop_gradient(bool stop) const {
  if (stop == stop_gradient()) return *this;
  impl().requires_grad = !stop;
  impl().base = {};                // Its history is no longer that of its base.
  if (!stop) grad_slot_of(*this);  // Made now, before threads can race to.
  return *this;
}

bool Tensor::is_leaf() const { return !requires_grad(*this) || !impl().node; }

Tensor Tensor::grad() const {
  if (!impl().grad_slot) return {};
  GradSlot& slot = *impl().grad_slot;
  {
    const std::lock_guard lock(mutex_of(&slot));
    if (slot.grad.defined() || !slot.cleared) return slot.grad;
  }
  const Tensor zeros = zeros_like(*this);
  const std::lock_guard lock(mutex_of(&slot));
  if (!slot.grad.defined() && slot.cleared) slot.grad = zeros;
  return slot.grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  Tensor stored;
  if (gradient.defined()) {
    check(is_leaf(), "grad", "only a leaf keeps a gradient");
    check(gradient.shape() == shape() && gradient.dtype() == dtype(), "grad",
          "a {} tensor of shape {} cannot have a {} gradient of shape {}", dtype(), shape(),
          gradient.dtype(), gradient.shape());
    stored = owned(gradient.detach().to(place()));
  }
  GradSlot& slot = grad_slot_of(*this);
  const std::lock_guard lock(mutex_of(&slot));
  std::swap(slot.grad, stored);
  slot.cleared = false;
}

// The buffer is dropped instead of zeroed, and zeros are made only if someone reads them.
void Tensor::clear_gradient(bool set_to_zero) const {
  if (!impl().grad_slot) return;
  GradSlot& slot = *impl().grad_slot;
  Tensor old;
  {
    const std::lock_guard lock(mutex_of(&slot));
    slot.cleared = set_to_zero && (slot.cleared || slot.grad.defined());
    old = std::move(slot.grad);
  }
  if (set_to_zero && old.defined() && !is_sole_owner(old) && !requires_grad(old)) old.copy_(0);
}

}  // namespace oarlock
