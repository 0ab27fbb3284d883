// Copying matrices of any strides to row-major order. Include after simd-inl.h.
#if defined(OARLOCK_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OARLOCK_TRANSPOSE_INL_H
#undef OARLOCK_TRANSPOSE_INL_H
#else
#define OARLOCK_TRANSPOSE_INL_H
#endif

#include <algorithm>

#include "backends/cpu/gemm/gemm.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {

// Transposes the square matrix whose rows are these vectors.
template <class T>
HWY_INLINE void transpose_vectors([[maybe_unused]] Vec<T> (&rows)[kLanes<T>]) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int kCount = kLanes<T>;
  constexpr int kHalf = kCount / 2;
  const Tag<T> tag;
#pragma GCC unroll 4
  for (int step = 1; step < kCount; step *= 2) {
    Vec<T> mixed[kCount];
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i) {
      if constexpr (HWY_TARGET != HWY_AVX2) {
        mixed[i] = hn::ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
        mixed[i + kHalf] = hn::ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
      } else if (step < kHalf) {  // Shuffles across the halves are slow here, so they come once.
        const int first = i / (kHalf / 2) * kHalf + i % (kHalf / 2);
        mixed[2 * i] = hn::InterleaveLower(tag, rows[first], rows[first + kHalf / 2]);
        mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[first], rows[first + kHalf / 2]);
      } else {
        mixed[i] = hn::ConcatLowerLower(tag, rows[i + kHalf], rows[i]);
        mixed[i + kHalf] = hn::ConcatUpperUpper(tag, rows[i + kHalf], rows[i]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) rows[i] = mixed[i];
  }
#endif
}

// Element (i, j) is from[i + j * stride]. There are at least a vector's worth of rows.
template <class T>
HWY_INLINE void pack_transposed(const T* from, int64_t stride, int64_t rows, int64_t columns, T* to,
                                int64_t to_stride) {
  for (int64_t j = 0; j < columns; j += kLanes<T>) {
    const int64_t width = columns - j;
    for (int64_t start = 0; start < rows; start += kLanes<T>) {
      const int64_t i = std::min(start, rows - kLanes<T>);  // The last square overlaps.
      const T* source = from + i + j * stride;
      Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes<T>; ++lane) {
        square[lane] = lane < width ? load(source + lane * stride) : splat(T{0});
      }
      transpose_vectors<T>(square);
      T* target = to + i * to_stride + j;
#pragma GCC unroll 16
      for (int lane = 0; lane < kLanes<T>; ++lane) store(square[lane], target + lane * to_stride);
    }
  }
}

// Copies a matrix to rows that lie `to_stride` apart, and fills each with zeros to whole vectors.
template <class T>
HWY_NOINLINE void pack_matrix(MatrixView<T> from, int64_t rows, int64_t columns, T* to,
                              int64_t to_stride) {
  if (from.row_stride == 1 && from.column_stride != 1 && rows >= kLanes<T>) {
    pack_transposed(from.data, from.column_stride, rows, columns, to, to_stride);
    return;
  }
  const int64_t whole = columns / kLanes<T> * kLanes<T>;
  for (int64_t i = 0; i < rows; ++i) {
    const T* source = from.data + i * from.row_stride;
    T* target = to + i * to_stride;
    int64_t j = 0;
    if (from.column_stride == 1) {
      for (; j < whole; j += kLanes<T>) store(load(source + j), target + j);
    }
    if (whole < columns) store(splat(T{0}), target + whole);
    for (; j < columns; ++j) target[j] = source[j * from.column_stride];
  }
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
