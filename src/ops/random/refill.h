#pragma once

#include "oarlock/autograd.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Fresh values owe nothing to the graph, so a parameter may be refilled at any time.
inline Tensor refill(const Tensor& x, const Tensor& values) {
  const GradMode mode(is_grad_enabled() && !x.is_leaf());
  return x.copy_(values);
}

}  // namespace oarlock
