#pragma once

#include <cstdint>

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

// c[m, n] = a[m, k] b[k, n], plus the old c if `accumulate`, plus `bias` on every row.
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
};

// Uses threads when the work is large, and only the caller's inside parallel_for.
void gemm(const Gemm<float>& problem);
void gemm(const Gemm<double>& problem);

}  // namespace oarlock::cpu
