#pragma once

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

// Runs the passes over a kernel graph. A pass is a function of `KernelGraph&`, listed in
// simplify(). It must keep results bit for bit, take linear time, and keep the order of the
// instructions that stay, so that an error leaves behind what eager mode would.
void simplify(KernelGraph& graph);

}  // namespace oarlock::jit
