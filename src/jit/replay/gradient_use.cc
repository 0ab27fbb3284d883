#include "jit/replay/gradient_use.h"

#include "autograd/accumulate.h"
#include "oarlock/autograd.h"

namespace oarlock::jit {

void put_gradient_state(Cells& cells, const Tensor& gradient, bool cleared) {
  cells.push_back(cleared ? 1 : 0);
  if (!gradient.defined()) return;
  const TensorImpl& impl = gradient.impl();
  put(cells, impl, 0, 0);
  cells.push_back((impl.row_sparse ? 2 : 0) + (impl.requires_grad ? 1 : 0));
  cells.push_back(is_sole_owner(gradient) ? 0 : std::bit_cast<int64_t>(impl.storage.get()));
}

// Only a failed or abandoned replay still holds gradients here.
TakenGradients::~TakenGradients() {
  try {
    give_back();
  } catch (...) {  // NOLINT(bugprone-empty-catch): adding ran out of memory; another error is on
                   // its way.
  }
}

const Tensor* TakenGradients::take(GradSlot& slot, const Cells& state) {
  Entry& entry = entries_.emplace_back(Entry{&slot, {}, false});
  state_.clear();
  const GradientLock lock(slot);
  put_gradient_state(state_, slot.grad, slot.cleared);
  if (state_ != state) {
    entries_.pop_back();
    return nullptr;
  }
  entry.gradient = std::move(slot.grad);
  entry.cleared = slot.cleared;
  return &entry.gradient;
}

void TakenGradients::replace(size_t position, Tensor gradient, bool cleared) {
  Entry& entry = entries_[position];
  entry.cleared = cleared;
  // Keep the same handle for the same memory: the user may hold it.
  const bool stays = gradient.defined() && entry.gradient.defined() &&
                     gradient.impl().storage.get() == entry.gradient.impl().storage.get();
  if (!stays) entry.gradient = std::move(gradient);
}

void TakenGradients::give_back() {
  for (; !entries_.empty(); entries_.pop_back()) {
    auto& [slot, gradient, cleared] = entries_.back();
    {
      const GradientLock lock(*slot);
      if (slot->orphaned) continue;
      if (!slot->grad.defined()) {
        slot->grad = std::move(gradient);
        slot->cleared = cleared;
        continue;
      }
    }
    const NoGrad no_grad;
    if (gradient.defined() && !cleared) accumulate_into_leaf(*slot, std::move(gradient));
  }
}

}  // namespace oarlock::jit
