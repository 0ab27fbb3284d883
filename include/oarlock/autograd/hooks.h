// Running your own code during a backward pass. Hooks run on the thread of the pass, in the order
// in which they were registered. They may start passes of their own, and may throw.
#pragma once

#include <functional>
#include <memory>

#include "oarlock/tensor.h"

namespace oarlock {
namespace detail {
struct Hook;
struct HookList;
}  // namespace detail

// Dropping a handle leaves its hook in place.
class HookHandle {
 public:
  HookHandle() = default;
  HookHandle(std::weak_ptr<detail::HookList> list, std::weak_ptr<detail::Hook> hook)
      : list_(std::move(list)), hook_(std::move(hook)) {}

  // Does nothing if the hook is gone already.
  void remove() const;

 private:
  std::weak_ptr<detail::HookList> list_;
  std::weak_ptr<detail::Hook> hook_;
};

// Returns a gradient of the same shape, dtype and place, or an undefined tensor for the one that it
// got. That one is the hook's own, to keep or to change.
using GradientHook = std::function<Tensor(const Tensor& gradient)>;

// `hook` sees the summed gradient of `x` once in each pass. grad() calls no hook of a leaf.
HookHandle register_hook(const Tensor& x, GradientHook hook);

// `hook` runs in each backward() as soon as the gradient of `leaf` is final.
HookHandle register_reduce_hook(const Tensor& leaf, std::function<void()> hook);

// `hook` runs once, at the end of this thread's next backward() or grad() that succeeds.
void add_final_hook(std::function<void()> hook);

// Makes x.grad() the gradient of the latest pass, where `x` is no leaf. Does nothing under NoGrad.
void retain_grads(const Tensor& x);

}  // namespace oarlock
