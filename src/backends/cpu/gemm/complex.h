#pragma once

#include <algorithm>
#include <complex>
#include <utility>

#include "backends/cpu/gemm/gemm.h"
#include "core/allocator.h"
#include "core/shape.h"

namespace oarlock::cpu {

// Seen as real rows of twice the length, c = real(a) b + imag(a) (i b).
template <class T>
void gemm(const Gemm<std::complex<T>>& p) {
  const Scratch<std::complex<T>> factor(checked_multiply(p.k, p.n));
  std::complex<T>* const packed = factor.data();
  for (int64_t i = 0; i < p.k; ++i) {
    const MatrixView<std::complex<T>> row = p.b.from(i, 0);
    if (row.column_stride == 1) {
      std::copy_n(row.data, p.n, packed + i * p.n);
    } else {
      for (int64_t j = 0; j < p.n; ++j) packed[i * p.n + j] = row.data[j * row.column_stride];
    }
  }
  for (const int part : {0, 1}) {
    if (part == 1) {
      T* const reals = reinterpret_cast<T*>(packed);
      for (int64_t i = 0; i < 2 * p.k * p.n; i += 2) {
        reals[i + 1] = std::exchange(reals[i], -reals[i + 1]);
      }
    }
    gemm(Gemm<T>{
        .m = p.m,
        .n = 2 * p.n,
        .k = p.k,
        .a = {reinterpret_cast<const T*>(p.a.data) + part, 2 * p.a.row_stride,
              2 * p.a.column_stride},
        .b = {reinterpret_cast<const T*>(factor.data()), 2 * p.n, 1},
        .c = reinterpret_cast<T*>(p.c),
        .c_row_stride = 2 * p.c_row_stride,
        .accumulate = p.accumulate || part == 1,
        .bias = part == 0 ? reinterpret_cast<const T*>(p.bias) : nullptr,
    });
  }
}

}  // namespace oarlock::cpu
