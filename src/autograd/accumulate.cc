// Summing gradients, and the gradient that a leaf keeps.
#include "autograd/accumulate.h"

#include "dispatch/logical_layout.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "ops/common.h"
#include "ops/sparse/row_sparse.h"

namespace oarlock {
namespace {

// Kernels never run under a slot's mutex: a long one lets other interpreter threads in, and one of
// those could wait for the mutex while holding the interpreter's lock.
Tensor take_gradient(GradSlot& slot) {
  Tensor stale;  // Freed after the lock.
  const GradientLock lock(slot);
  if (std::exchange(slot.cleared, false)) stale = std::move(slot.grad);
  return std::move(slot.grad);
}

// A leaf's gradient is contiguous and its own, since later passes add to it in place.
Tensor owned(const Tensor& gradient) {
  if (!gradient.is_contiguous()) return contiguous(gradient);
  if (has_logical_layout(gradient) && is_sole_owner(gradient) && !requires_grad(gradient)) {
    return make_alias(gradient);
  }
  if (requires_grad(gradient) || !is_sole_owner(gradient)) return clone(gradient);
  return gradient.impl().base ? gradient.detach() : gradient;
}

// The sum of two gradients of which at least one is row-sparse. It stays so only if both are. A
// dense `x` is overwritten if `may_write`.
Tensor sum_with_rows(const Tensor& x, const Tensor& y, bool may_write) {
  if (x.is_selected_rows() && y.is_selected_rows()) return add_row_sparse(x, y);
  if (requires_grad(x) || requires_grad(y)) return to_dense(x) + to_dense(y);
  const bool x_is_dense = y.is_selected_rows();
  Tensor dense = !x_is_dense ? clone(y) : may_write ? x : clone(x);
  add_rows_into(dense, x_is_dense ? y : x);
  return dense;
}

// Inside a static function an outer leaf gets a slot, so that the trace notes a missing gradient
// too.
bool has_grad_slot(const Tensor& x) {
  const TensorImpl& impl = x.impl();
  if (thread_state.lazy != nullptr && !impl.node && impl.storage->buffer >= 0) grad_slot_of(x);
  return static_cast<bool>(impl.grad_slot);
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
  if (total.is_selected_rows() || addend.is_selected_rows()) [[unlikely]] {
    if (!addend.is_selected_rows()) std::swap(total, addend);
    total = sum_with_rows(total, addend, /*may_write=*/is_sole_owner(total));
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
  if (slot.is_wide && is_half(gradient.dtype())) gradient = cast(gradient, kFloat32);
  // Another thread may store a gradient while this one adds; that one is then added too.
  for (bool is_owned = false;; is_owned = true) {
    if (Tensor stored = take_gradient(slot); !stored.defined()) {
      if (!is_owned) gradient = owned(gradient);
    } else if (stored.is_selected_rows() || gradient.is_selected_rows()) {
      gradient = contiguous(sum_with_rows(stored, gradient, /*may_write=*/!is_grad_enabled()));
    } else if (is_grad_enabled() || requires_grad(stored)) {
      gradient = stored + gradient;
    } else {
      gradient = stored.add_(gradient);
    }
    const GradientLock lock(slot);
    if (slot.orphaned) return;
    if (!slot.grad.defined()) {
      slot.grad = std::move(gradient);
      slot.cleared = false;
      return;
    }
  }
}

void keep_gradient_wide(const Tensor& leaf) {
  if (!is_half(leaf.dtype())) return;
  const Tensor gradient = leaf.grad();
  grad_slot_of(leaf).is_wide = true;
  if (gradient.defined()) leaf.set_grad(gradient);
  advance_trace_epoch();
}

Tensor Tensor::grad() const {
  if (!has_grad_slot(*this)) return {};
  GradSlot& slot = *impl().grad_slot;
  {
    const GradientLock lock(slot);
    if (slot.grad.defined() || !slot.cleared) return slot.grad;
  }
  const Tensor zeros = slot.is_wide ? zeros_like(*this, kFloat32) : zeros_like(*this);
  const GradientLock lock(slot);
  if (!slot.grad.defined() && slot.cleared) slot.grad = zeros;
  return slot.grad;
}

void Tensor::set_grad(const Tensor& gradient) const {
  Tensor stored;
  if (gradient.defined()) {
    check(is_leaf(), "grad", "only a leaf keeps a gradient");
    const DType kept = impl().grad_slot && impl().grad_slot->is_wide ? kFloat32 : dtype();
    check(gradient.shape() == shape() && (gradient.dtype() == dtype() || gradient.dtype() == kept),
          "grad", "a {} tensor of shape {} cannot have a {} gradient of shape {}", dtype(), shape(),
          gradient.dtype(), gradient.shape());
    stored = owned(cast(gradient.detach().to(place()), kept));
  }
  GradSlot& slot = grad_slot_of(*this);
  const GradientLock lock(slot);
  std::swap(slot.grad, stored);
  slot.cleared = false;
}

// The buffer is dropped instead of zeroed, and zeros are made only if someone reads them. A
// row-sparse gradient leaves none, since they would be as large as the table.
void Tensor::clear_gradient(bool set_to_zero) const {
  if (!has_grad_slot(*this)) return;
  GradSlot& slot = *impl().grad_slot;
  Tensor old;
  {
    const GradientLock lock(slot);
    if (slot.grad.defined() && slot.grad.is_selected_rows()) set_to_zero = false;
    slot.cleared = set_to_zero && (slot.cleared || slot.grad.defined());
    old = std::move(slot.grad);
  }
  if (set_to_zero && old.defined() && !is_sole_owner(old) && !requires_grad(old)) old.copy_(0);
}

}  // namespace oarlock
