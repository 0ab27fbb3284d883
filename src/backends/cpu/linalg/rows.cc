#include "backends/cpu/linalg/rows.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"
#include "backends/cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// A square of vectors, or the part of it that has these sides. The source's columns are contiguous.
template <class T, bool kWhole>
HWY_INLINE void copy_square(MatrixView<T> from, int64_t rows, int64_t columns, Matrix<T> to,
                            T scale) {
  Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
  for (int j = 0; j < kLanes<T>; ++j) {
    if constexpr (kWhole) {
      square[j] = load(from.from(0, j).data);
    } else {
      square[j] = j < columns ? load_first(from.from(0, j).data, rows) : splat(T{0});
    }
  }
  transpose_vectors<T>(square);
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    const Vec<T> row = hn::Mul(square[i], splat(scale));
    if constexpr (kWhole) {
      store<T>(row, to.row(i));
    } else if (i < rows) {
      store_first<T>(row, to.row(i), columns);
    }
  }
}

// Either the rows or the columns of `from` are contiguous.
template <class T>
void copy_vectors(MatrixView<T> from, int64_t rows, int64_t columns, Matrix<T> to, T scale) {
  if (from.column_stride == 1) {
    const auto scaled = [scale](Vec<T> x) HWY_ATTR { return hn::Mul(x, splat(scale)); };
    for (int64_t i = 0; i < rows; ++i)
      map_vectors(to.row(i), columns, scaled, from.from(i, 0).data);
    return;
  }
  for (int64_t i = 0; i < rows; i += kLanes<T>) {
    const int64_t height = std::min(kLanes<T>, rows - i);
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      const int64_t width = std::min(kLanes<T>, columns - j);
      if (height == kLanes<T> && width == kLanes<T>) {
        copy_square<T, true>(from.from(i, j), height, width, to.from(i, j), scale);
      } else {
        copy_square<T, false>(from.from(i, j), height, width, to.from(i, j), scale);
      }
    }
  }
}

template <class T, int kVectors, class Read, class Write>
HWY_INLINE void eliminate_at(const Elimination<T>& step, int64_t at, const Read& read,
                             const Write& write) {
  Vec<T> sums[kVectors];
  for (int v = 0; v < kVectors; ++v) sums[v] = read(step.target + at + v * kLanes<T>);
  for (int64_t j = 0; j < step.count; ++j) {
    const Vec<T> factor = splat(step.factors[j * step.factor_stride]);
    const T* row = step.rows.row(j) + at;
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::NegMulAdd(factor, read(row + v * kLanes<T>), sums[v]);
    }
  }
  for (int v = 0; v < kVectors; ++v) {
    write(step.divisor == 1 ? sums[v] : hn::Div(sums[v], splat(step.divisor)),
          step.target + at + v * kLanes<T>);
  }
}

template <class T>
void eliminate_vectors(const Elimination<T>& given) {
  const Elimination<T> step = given;
  const auto read = [](const T* from) HWY_ATTR { return load(from); };
  const auto write = [](Vec<T> value, T* to) HWY_ATTR { store<T>(value, to); };
  int64_t at = 0;
  for (; at + 4 * kLanes<T> <= step.length; at += 4 * kLanes<T>) {
    eliminate_at<T, 4>(step, at, read, write);
  }
  for (; at + kLanes<T> <= step.length; at += kLanes<T>) eliminate_at<T, 1>(step, at, read, write);
  if (const int64_t rest = step.length - at; rest > 0) {
    eliminate_at<T, 1>(
        step, at, [rest](const T* from) HWY_ATTR { return load_first(from, rest); },
        [rest](Vec<T> value, T* to) HWY_ATTR { store_first<T>(value, to, rest); });
  }
}

}  // namespace

void copy_floats(MatrixView<float> from, int64_t rows, int64_t columns, Matrix<float> to,
                 float scale) {
  copy_vectors(from, rows, columns, to, scale);
}
void copy_doubles(MatrixView<double> from, int64_t rows, int64_t columns, Matrix<double> to,
                  double scale) {
  copy_vectors(from, rows, columns, to, scale);
}
void eliminate_floats(const Elimination<float>& step) { eliminate_vectors(step); }
void eliminate_doubles(const Elimination<double>& step) { eliminate_vectors(step); }

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(copy_floats);
HWY_EXPORT(copy_doubles);
HWY_EXPORT(eliminate_floats);
HWY_EXPORT(eliminate_doubles);

template <class T>
void copy_matrix(MatrixView<T> from, int64_t rows, int64_t columns, Matrix<T> to, RealOf<T> scale) {
  const bool has_runs = (from.column_stride == 1 || from.row_stride == 1) && columns > 1;
  if constexpr (std::is_same_v<T, float>) {
    if (has_runs) return HWY_DYNAMIC_DISPATCH(copy_floats)(from, rows, columns, to, scale);
  } else if constexpr (std::is_same_v<T, double>) {
    if (has_runs) return HWY_DYNAMIC_DISPATCH(copy_doubles)(from, rows, columns, to, scale);
  }
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) to(i, j) = *from.from(i, j).data * scale;
  }
}

template <class T>
void eliminate(const Elimination<T>& step) {
  if constexpr (std::is_same_v<T, float>) {
    HWY_DYNAMIC_DISPATCH(eliminate_floats)(step);
  } else if constexpr (std::is_same_v<T, double>) {
    HWY_DYNAMIC_DISPATCH(eliminate_doubles)(step);
  } else {
    for (int64_t j = 0; j < step.count; ++j) {
      const T factor = step.factors[j * step.factor_stride];
      const T* row = step.rows.row(j);
      // Written out, since the operator's test for NaN keeps the loop from being vectorised.
      for (int64_t i = 0; i < step.length; ++i) {
        step.target[i] -= T(factor.real() * row[i].real() - factor.imag() * row[i].imag(),
                            factor.real() * row[i].imag() + factor.imag() * row[i].real());
      }
    }
    if (step.divisor == T(1)) return;
    for (int64_t i = 0; i < step.length; ++i) step.target[i] /= step.divisor;
  }
}

#define OARLOCK_INSTANTIATE(T)                                                      \
  template void copy_matrix(MatrixView<T>, int64_t, int64_t, Matrix<T>, RealOf<T>); \
  template void eliminate(const Elimination<T>&)
OARLOCK_INSTANTIATE(float);
OARLOCK_INSTANTIATE(double);
OARLOCK_INSTANTIATE(std::complex<float>);
OARLOCK_INSTANTIATE(std::complex<double>);
#undef OARLOCK_INSTANTIATE

}  // namespace oarlock::cpu
#endif
