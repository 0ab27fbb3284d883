#pragma once

#include "graph/leaf.h"
#include "lazy/cells.h"

namespace oarlock::jit {

// A leaf's gradient that a traced call used, and the state that a replay must find it in.
struct GradientUse {
  int argument = -1;   // The leaf's position among the arguments, if it is one;
  Ref<GradSlot> slot;  // otherwise, its slot.
  Cells before;
  int port = -1;  // Its input buffer, if the gradient exists.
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

// Encodes the layout and flags of `gradient`. A shared one may alias another input, so its
// storage's address is encoded too.
void put_gradient_state(Cells& cells, const Tensor& gradient, bool cleared);

}  // namespace oarlock::jit
