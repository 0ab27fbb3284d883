#pragma once

#include "graph/leaf.h"
#include "lazy/cells.h"

namespace oarlock::jit {

// A leaf's gradient that a call used, and what it must be beforehand.
struct GradientUse {
  int argument = -1;   // Whose it is, unless
  Ref<GradSlot> slot;  // the leaf is not an argument.
  Cells before;
  int port = -1;  // The input that it is, if it is there.
  uint32_t handovers = 0;

  GradSlot& slot_among(const std::vector<Tensor>& arguments) const {
    return argument >= 0 ? grad_slot_of(arguments[argument]) : *slot;
  }
};

// A repeated call holds the gradients that it uses, as a pass does while it adds to them. What
// another thread stores meanwhile is added afterwards.
class TakenGradients {
 public:
  TakenGradients() = default;
  TakenGradients(TakenGradients&&) = default;
  ~TakenGradients();

  // Null, and it takes nothing, unless the gradient is in the given state.
  const Tensor* take(GradSlot& slot, const Cells& state);
  // Makes `gradient` what goes back, in place of the one that was taken at that position.
  void replace(size_t position, Tensor gradient, bool cleared);
  void give_back();

 private:
  struct Entry {
    GradSlot* slot;
    Tensor gradient;
    bool cleared;
  };
  std::vector<Entry> entries_;
  Cells state_;
};

// Says what `gradient` is. One that others can see may also be reached in another way, so its
// identity counts.
void put_gradient_state(Cells& cells, const Tensor& gradient, bool cleared);

}  // namespace oarlock::jit
