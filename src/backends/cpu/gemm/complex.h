#pragma once

#include <complex>

#include "backends/cpu/gemm/gemm.h"
#include "core/allocator.h"
#include "core/shape.h"

namespace oarlock::cpu {

// Seen as real rows of twice the length, c = real(a) b + imag(a) (i b).
template <class T>
void gemm(const Gemm<std::complex<T>>& p) {
  const Scratch<std::complex<T>> factor(checked_multiply(p.k, p.n));
  for (const int part : {0, 1}) {
    for (int64_t i = 0; i < p.k; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        const std::complex<T> z = *p.b.from(i, j).data;
        factor[i * p.n + j] = part == 0 ? z : std::complex<T>(-z.imag(), z.real());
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
