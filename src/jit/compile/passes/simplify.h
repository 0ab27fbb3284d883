#pragma once

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

// Drops and rewrites instructions, in time linear in their number. Those that stay keep their
// order, so a failure leaves behind what it would have without this.
void simplify(KernelGraph& graph);

}  // namespace oarlock::jit
