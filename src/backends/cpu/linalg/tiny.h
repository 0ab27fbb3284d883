// Batches of tiny real matrices. Each lane of a vector holds another matrix, so the textbook loops
// run on whole vectors, and pivoting is done with masks.
#pragma once

#include <cstdint>

#include "oarlock/tensor.h"
#include "op/attrs/decompositions.h"

namespace oarlock::cpu {

// Whether the batch, and its right-hand sides of `k` columns, suit run_tiny().
bool is_tiny_batch(const Tensor& a, int64_t k = 1);

// The results are those of blocked.h, with zeros in the other triangle of a Cholesky factor.
struct TinyBatch {
  enum class Job : uint8_t { kCholesky, kCholeskyGrad, kLu, kTriangularSolve, kLuSolve };

  Job job;
  Tensor a;       // The matrices or their factors, with any strides.
  Tensor b = {};  // Right-hand sides, or the gradient of a factor, with any strides.
  void* result;
  int32_t* pivots = nullptr;  // Written by kLu, and read by kLuSolve.
  SolveAttrs options = {};
};

void run_tiny(TinyBatch batch);

// result = -left right^T within the band. All three are contiguous, and their sides are tiny.
void negated_tiny_products(const Tensor& left, const Tensor& right, BandAttrs band,
                           const Tensor& result);

}  // namespace oarlock::cpu
