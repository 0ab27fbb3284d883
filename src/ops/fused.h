// A composite of element-wise ops passes over memory once for each. On large operands it runs as a
// static function instead, which fuses those ops, and the ops of their gradient.
#pragma once

#include "core/upcalls.h"
#include "oarlock/tensor.h"

namespace oarlock {

template <class Body>
[[gnu::always_inline]] inline Tensor fused_if_large(const Tensor& x, const Body& body) {
  constexpr int64_t kFewestElements = 1 << 15;
  return x.numel() >= kFewestElements && x.place().is_cpu() ? run_fused(body) : body();
}

}  // namespace oarlock
