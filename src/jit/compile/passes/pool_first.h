#pragma once

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

// max_pool2d(relu(x)) equals relu(max_pool2d(x)), gradient included. The second form runs relu and
// its gradient on the pooled tensor, and keeps nothing of the size of x for the backward pass.
void pool_before_relu(KernelGraph& graph);

}  // namespace oarlock::jit
