#pragma once

#include "backends/cpu/gemm/gemm.h"
#include "op/op.h"

namespace oarlock::cpu {

// Runs a call of matmul or linear on float32 or float64, which sums no batch and whose result has
// elements and memory, as the plain kernel does.
void multiply_and_finish(const OpCall& call, FinishBlock finish);

}  // namespace oarlock::cpu
