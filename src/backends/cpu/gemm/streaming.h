// A few rows times a large matrix, as when a token is decoded. Memory sets the pace, so the matrix
// is read once, in order, and in its own dtype. Every thread count gives the same bits.
#pragma once

#include "backends/cpu/gemm/gemm.h"
#include "core/element.h"

namespace oarlock::cpu {

// c[m, n] = a[m, k] b[k, n], where `a` and `c` are dense. The rows of `b` are contiguous, or for
// 16-bit floats its columns.
template <class B>
struct Streamed {
  int64_t m;
  int64_t n;
  int64_t k;
  const float* a;
  MatrixView<B> b;
  float* c;
};

void stream(const Streamed<float>& problem);
void stream(const Streamed<Float16>& problem);
void stream(const Streamed<BFloat16>& problem);

}  // namespace oarlock::cpu
