#pragma once

#include "backends/cpu/gemm.h"

namespace oarlock::cpu {

// Hands a product to oneDNN (float) or OpenBLAS (double), if it is so large that they are faster.
// False if it is not, or if the library is absent. Each is loaded by the first such product.
bool gemm_by_library(const Gemm<float>& problem);
bool gemm_by_library(const Gemm<double>& problem);

}  // namespace oarlock::cpu
