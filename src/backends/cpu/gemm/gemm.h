#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace oarlock::cpu {

// Element (i, j) is data[i * row_stride + j * column_stride]. Any strides are allowed.
template <class T>
struct MatrixView {
  const T* data;
  int64_t row_stride;
  int64_t column_stride;

  MatrixView transposed() const { return {data, column_stride, row_stride}; }
  // The part that starts at element (i, j).
  MatrixView from(int64_t i, int64_t j) const {
    return {data + i * row_stride + j * column_stride, row_stride, column_stride};
  }
};

// c[m, n] = a[m, k] b[k, n], plus the old c if `accumulate`, plus `bias` on every row. The bias
// comes last, so the result is that of a product and an addition, bit for bit.
template <class T>
struct Gemm {
  int64_t m;
  int64_t n;
  int64_t k;
  MatrixView<T> a;
  MatrixView<T> b;
  T* c;
  int64_t c_row_stride;
  bool accumulate = false;
  const T* bias = nullptr;
  bool has_pairs = false;  // Each float of `a` and `b` is two terms in bfloat16. See halves.h.
  // If given, `b` as pack_panels() leaves it, from the same element on. It changes no bits.
  const T* panels = nullptr;
  int64_t panel_depth = 0;  // The `k` that it was packed with.
};

// `to` takes as many elements as packed_size() says.
int64_t packed_size(const Gemm<float>& problem);
void pack_panels(const Gemm<float>& problem, float* to);

// Uses threads when the work is large, and only the caller's inside parallel_for.
void gemm(const Gemm<float>& problem);
void gemm(const Gemm<double>& problem);

// Gets each rectangle of `c` once, as soon as it is complete, on the thread that computed it.
using FinishBlock =
    FunctionRef<void(const void* corner, int64_t rows, int64_t columns, int64_t row_stride)>;
void gemm(const Gemm<float>& problem, FinishBlock finish);
void gemm(const Gemm<double>& problem, FinishBlock finish);

}  // namespace oarlock::cpu
