// Matrix products by oneDNN (float) and OpenBLAS (double). Each is loaded when first asked for.
#pragma once

#include "backends/cpu/gemm/gemm.h"

namespace oarlock::cpu {

bool has_float_gemm_library();
bool has_double_gemm_library();

// The library must be there, and every side from 1 to INT32_MAX.
void gemm_by_library(const Gemm<float>& problem);
void gemm_by_library(const Gemm<double>& problem);

}  // namespace oarlock::cpu
