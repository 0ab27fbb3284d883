#pragma once

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

// Gives a convolution or batch norm the bias, batch norm, residual and activation that follow it,
// and gives batch norm's gradient that of the activation. For float32 on the CPU.
void fuse_epilogues(KernelGraph& graph);

}  // namespace oarlock::jit
