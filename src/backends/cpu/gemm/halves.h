// Matrix products of 16-bit floats, without float32 copies of their operands. Sums are in float32,
// and are rounded once, after the bias.
#pragma once

#include "backends/cpu/gemm/gemm.h"
#include "core/element.h"

namespace oarlock::cpu {

// Whether the kernels have the processor's instruction for sums of two bfloat16 products. It takes
// subnormal numbers for zero.
bool multiplies_pairs();

// to[pair * rows + i] gets terms 2 * pair and 2 * pair + 1 of row i. A last odd term gets a zero.
void join_pairs(MatrixView<BFloat16> x, int64_t rows, int64_t terms, uint32_t* to);

// Products with at most this many rows are bound by reading `b`.
inline constexpr int64_t kFewRows = 12;

// They do not accumulate. Without few rows, they need bfloat16 and multiplies_pairs().
void gemm(const Gemm<Float16>& problem);
void gemm(const Gemm<BFloat16>& problem);

}  // namespace oarlock::cpu
