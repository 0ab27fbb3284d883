// Summing gradients, within a pass and into leaves.
#pragma once

#include "graph/leaf.h"
#include "lazy/context.h"

namespace oarlock {

// Locks a leaf's gradient, and tells a running static function that it is used.
class GradientLock {
 public:
  explicit GradientLock(GradSlot& slot) : lock_(mutex_of(&slot), std::defer_lock) {
    LazyContext* lazy = thread_state.lazy;
    if (lazy != nullptr) lazy->note_gradient(slot);
    lock_.lock();
    if (std::exchange(slot.holder, lazy) != lazy) ++slot.handovers;
  }

 private:
  std::unique_lock<std::mutex> lock_;
};

// Undoes broadcasting, type promotion and moves between places.
Tensor conform(Tensor gradient, const Shape& shape, DType dtype, Place place);

// Adds `addend` to `total`, which may be undefined. Reuses a buffer that nobody else can see.
// The sum is row-sparse only if both are.
void add_gradient(Tensor& total, Tensor addend);

// Adds a pass's summed gradient to a leaf.
void accumulate_into_leaf(GradSlot& slot, Tensor gradient);

// Makes a 16-bit leaf keep and sum its gradient in float32. Other leaves stay as they are.
void keep_gradient_wide(const Tensor& leaf);

}  // namespace oarlock
