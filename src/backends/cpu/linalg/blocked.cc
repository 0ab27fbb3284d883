#include "backends/cpu/linalg/blocked.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/gemm/complex.h"
#include "backends/cpu/linalg/rows.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kBlock = 16;  // Up to this side, eliminate() is quicker than gemm().

// About half of n >= 2, in whole blocks if it has several.
int64_t first_half(int64_t n) { return n > kBlock ? ceil_div(n / 2, kBlock) * kBlock : n / 2; }

// c[m, n] -= a[m, k] b[k, n]
template <class T>
void subtract_product(Matrix<T> c, int64_t m, int64_t n, int64_t k, MatrixView<T> a, Matrix<T> b) {
  if (k <= kBlock && m * n <= kBlock * kBlock) {
    for (int64_t i = 0; i < m; ++i) {
      eliminate<T>({c.row(i), n, a.from(i, 0).data, a.column_stride, b, k});
    }
    return;
  }
  // gemm() only adds, so the smaller operand is negated.
  Gemm<T> product{m, n, k, a, b.view(), c.data, c.stride, true};
  const auto [rows, columns] = m <= n ? std::pair(m, k) : std::pair(k, n);
  MatrixView<T>& smaller = m <= n ? product.a : product.b;
  const ScratchMatrix<T> negated(rows, columns);
  copy_matrix<T>(smaller, rows, columns, negated, -1);
  smaller = negated.view();
  gemm(product);
}

// The same for the upper triangle of a square c. The lower one is spoilt.
template <class T>
void subtract_upper_product(Matrix<T> c, int64_t n, int64_t k, MatrixView<T> a, Matrix<T> b) {
  if (n <= 8 * kBlock) return subtract_product(c, n, n, k, a, b);
  const int64_t half = first_half(n);
  subtract_upper_product(c, half, k, a, b);
  subtract_product(c.from(0, half), half, n - half, k, a, b.from(0, half));
  subtract_upper_product(c.from(half, half), n - half, k, a.from(half, 0), b.from(0, half));
}

// Writes the adjoint of a's upper right block over its lower left one.
template <class T>
void mirror_corner(Matrix<T> a, int64_t top, int64_t bottom) {
  const Matrix<T> corner = a.from(top, 0);
  copy_matrix(a.from(0, top).view().transposed(), bottom, top, corner);
  if constexpr (kIsComplex<T>) {
    for (int64_t i = 0; i < bottom; ++i) {
      for (int64_t j = 0; j < top; ++j) corner(i, j) = std::conj(corner(i, j));
    }
  }
}

template <class T>
void substitute(const Triangle<T>& a, int64_t n, Matrix<T> b, int64_t k) {
  if (n <= kBlock) {
    for (int64_t known = 0; known < n; ++known) {
      const int64_t i = a.upper ? n - 1 - known : known;
      const int64_t first = a.upper && known > 0 ? i + 1 : 0;
      eliminate<T>({b.row(i), k, a.matrix.from(i, first).data, a.matrix.column_stride,
                    b.from(first, 0), known, a.unit_diagonal ? T(1) : *a.matrix.from(i, i).data});
    }
    return;
  }
  const int64_t top = first_half(n);
  const int64_t bottom = n - top;
  if (a.upper) {
    substitute(a.from(top), bottom, b.from(top, 0), k);
    subtract_product(b, top, k, bottom, a.matrix.from(0, top), b.from(top, 0));
    substitute(a, top, b, k);
  } else {
    substitute(a, top, b, k);
    subtract_product(b.from(top, 0), bottom, k, top, a.matrix.from(top, 0), b);
    substitute(a.from(top), bottom, b.from(top, 0), k);
  }
}

template <class T>
void swap_rows(Matrix<T> a, int64_t first, int64_t second, int64_t length) {
  if (first != second) std::swap_ranges(a.row(first), a.row(first) + length, a.row(second));
}

template <class T>
struct LuProblem {
  Matrix<T> a;
  int64_t m;
  int64_t n;
  int32_t* pivots;
};

// LAPACK's measure of a pivot, so that the pivots are the same as its.
template <class T>
int64_t largest_of(const T* values, int64_t count) {
  const auto size = [&](int64_t i) {
    if constexpr (kIsComplex<T>) return std::abs(values[i].real()) + std::abs(values[i].imag());
    return std::abs(std::real(values[i]));
  };
  int64_t best = 0;
  RealOf<T> largest = size(0);
  for (int64_t i = 1; i < count; ++i) {
    if (size(i) > largest) [[unlikely]] {
      best = i;
      largest = size(i);
    }
  }
  return best;
}

// Left-looking, on a transposed copy, in which columns are contiguous.
template <class T>
void factor_panel(const LuProblem<T>& p, int64_t first, int64_t width) {
  const int64_t height = p.m - first;
  const Matrix<T> panel = p.a.from(first, first);
  const ScratchMatrix<T> columns(width, height);
  copy_matrix<T>(panel.view().transposed(), width, height, columns);
  for (int64_t j = 0; j < width; ++j) {
    T* column = columns.row(j);
    for (int64_t known = 0; known < j; ++known) {
      for (int64_t i = known + 1; i < j; ++i) column[i] -= columns(known, i) * column[known];
    }
    eliminate<T>({column + j, height - j, column, 1, columns.from(0, j), j});
    const int64_t pivot = j + largest_of(column + j, height - j);
    p.pivots[first + j] = static_cast<int32_t>(first + pivot + 1);
    for (int64_t i = 0; i < width; ++i) std::swap(columns(i, j), columns(i, pivot));
    swap_rows(p.a, first + j, first + pivot, p.n);
    if (column[j] == T(0)) continue;
    eliminate<T>({column + j + 1, height - j - 1, column, 1, columns, 0, column[j]});
  }
  copy_matrix(columns.view().transposed(), height, width, panel);
}

template <class T>
void factor_columns(const LuProblem<T>& p, int64_t first, int64_t width) {
  if (width <= kBlock) return factor_panel(p, first, width);
  const int64_t left = first_half(width);
  const int64_t right = width - left;
  const Matrix<T> a = p.a.from(first, first);
  factor_columns(p, first, left);
  Blocked<T>::solve_triangular({a.view(), false, true}, left, a.from(0, left), right);
  subtract_product(a.from(left, left), p.m - first - left, right, left, a.from(left, 0).view(),
                   a.from(0, left));
  factor_columns(p, first + left, right);
}

}  // namespace

// Threads take strips of columns. Their width follows from k alone, since it decides the rounding.
template <class T>
void Blocked<T>::solve_triangular(const Triangle<T>& a, int64_t n, Matrix<T> b, int64_t k) {
  if (k < 8 * kBlock) return substitute(a, n, b, k);
  const int64_t width = ceil_div(k, 2 * ceil_div(k, 16 * kBlock) * kBlock) * kBlock;
  parallel_for(ceil_div(k, width), n * width * (1 + n / 32), [&](int64_t begin, int64_t end) {
    for (int64_t column = begin * width; column < end * width; column += width) {
      substitute(a, n, b.from(0, column), std::min(width, k - column));
    }
  });
}

template <class T>
void Blocked<T>::cholesky(Matrix<T> a, int64_t n) {
  if (n == 1) {
    const RealOf<T> pivot = std::real(a(0, 0));
    a(0, 0) = pivot > 0 ? std::sqrt(pivot) : pivot;
    return;
  }
  const int64_t top = first_half(n);
  const int64_t bottom = n - top;
  cholesky(a, top);
  solve_triangular({a.view(), false}, top, a.from(0, top), bottom);
  mirror_corner(a, top, bottom);
  subtract_upper_product(a.from(top, top), bottom, top, a.from(top, 0).view(), a.from(0, top));
  cholesky(a.from(top, top), bottom);
}

// The steps of cholesky() in reverse, with a fifth of the arithmetic of the closed formula.
template <class T>
void Blocked<T>::cholesky_grad(MatrixView<T> factor, Matrix<T> gradient, int64_t n) {
  if (n == 1) {
    gradient(0, 0) = std::real(gradient(0, 0)) / std::real(*factor.data);
    return;
  }
  const int64_t top = first_half(n);
  const int64_t bottom = n - top;
  const Matrix<T> corner = gradient.from(0, top);
  cholesky_grad(factor.from(top, top), gradient.from(top, top), bottom);
  subtract_product(corner, top, bottom, bottom, factor.from(0, top), gradient.from(top, top));
  solve_triangular({factor, true}, top, corner, bottom);
  mirror_corner(gradient, top, bottom);
  subtract_upper_product(gradient, top, bottom, factor.from(0, top), gradient.from(top, 0));
  cholesky_grad(factor, gradient, top);
}

template <class T>
void Blocked<T>::lu(Matrix<T> a, int64_t m, int64_t n, int32_t* pivots) {
  factor_columns<T>({a, m, n, pivots}, 0, std::min(m, n));
  if (n > m) solve_triangular({a.view(), false, true}, m, a.from(0, m), n - m);
}

template <class T>
void Blocked<T>::solve_lu(MatrixView<T> factors, const int32_t* pivots, bool transposed, int64_t n,
                          Matrix<T> b, int64_t k) {
  const Triangle<T> lower = Triangle<T>{factors, false, true}.transposed_if(transposed);
  const Triangle<T> upper = Triangle<T>{factors, true}.transposed_if(transposed);
  for (int64_t i = 0; i < n && !transposed; ++i) swap_rows(b, i, pivots[i] - 1, k);
  solve_triangular(transposed ? upper : lower, n, b, k);
  solve_triangular(transposed ? lower : upper, n, b, k);
  for (int64_t i = n - 1; i >= 0 && transposed; --i) swap_rows(b, i, pivots[i] - 1, k);
}

template struct Blocked<float>;
template struct Blocked<double>;
template struct Blocked<std::complex<float>>;
template struct Blocked<std::complex<double>>;

}  // namespace oarlock::cpu
