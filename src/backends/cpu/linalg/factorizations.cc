// The kernels of Cholesky's and the LU factorization, and of what is read off their factors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/linalg/blocked.h"
#include "backends/cpu/linalg/rows.h"
#include "backends/cpu/linalg/tiny.h"
#include "core/check.h"

namespace oarlock::cpu {
namespace {

// The position on a diagonal, from 1, of the first element that `is_bad`; or 0.
template <class T, class Test>
int32_t first_bad_pivot(const T* matrix, int64_t rows, int64_t columns, const Test& is_bad) {
  for (int64_t i = 0; i < std::min(rows, columns); ++i) {
    if (is_bad(matrix[i * (columns + 1)])) return static_cast<int32_t>(i + 1);
  }
  return 0;
}

// A lower factor is the transposed upper factor of the transposed matrix. Blocked's results are
// Hermitian, so real ones need not be transposed back.
template <class T>
MatrixView<T> transposed_back(Matrix<T> result, bool upper) {
  return transposed_if(!upper && kIsComplex<T>, result.view());
}

template <class T>
void cholesky(const OpCall& call) {
  T* out = call.output<T>();
  const Tensor& x = call.in(0);
  const bool upper = call.attrs.as<CholeskyAttrs>().upper;
  const int64_t n = x.shape(-1);
  if (is_tiny_batch(x)) {
    run_tiny({.job = TinyBatch::Job::kCholesky, .a = x, .result = out, .options = {0, upper}});
  } else {
    for_each_matrix(x, [&](int64_t index) {
      const ScratchMatrix<T> a(n, n);
      copy_matrix<T>(transposed_if(!upper, matrix_at<T>(x, index)), n, n, a);
      Blocked<T>::cholesky(a, n);
      const Matrix<T> factor{out + index * n * n, n};
      copy_matrix(transposed_back<T>(a, upper), n, n, factor);
      for (int64_t i = 0; i < n; ++i) {
        std::fill_n(factor.row(i) + (upper ? 0 : i + 1), upper ? i : n - 1 - i, T(0));
      }
    });
  }
  for (int64_t index = 0, count = n > 0 ? count_matrices(x) : 0; index < count; ++index) {
    const int32_t order =
        first_bad_pivot(out + index * n * n, n, n, [](T pivot) { return std::real(pivot) <= 0; });
    if (order == 0) continue;
    fail(ErrorKind::kInvalidArgument, {},
         "{} is not positive definite: its leading minor of order {} is not positive",
         name_of_matrix(x, index), order);
  }
}

template <class T>
void cholesky_grad(const OpCall& call) {
  const Tensor& factors = call.in(0);
  const bool upper = call.attrs.as<CholeskyAttrs>().upper;
  const int64_t n = factors.shape(-1);
  if (is_tiny_batch(factors)) {
    return run_tiny({.job = TinyBatch::Job::kCholeskyGrad,
                     .a = factors,
                     .b = call.in(1),
                     .result = call.output<T>(),
                     .options = {0, upper}});
  }
  for_each_matrix(factors, [&](int64_t index) {
    const ScratchMatrix<T> gradient(n, n);
    copy_matrix<T>(transposed_if(!upper, matrix_at<T>(call.in(1), index)), n, n, gradient, 0.5);
    Blocked<T>::cholesky_grad(transposed_if(!upper, matrix_at<T>(factors, index)), gradient, n);
    copy_matrix(transposed_back<T>(gradient, upper), n, n, result_at<T>(call.out(), index));
  });
}

template <class T>
void lu(const OpCall& call) {
  T* out = call.output<T>();
  auto* pivots = call.output<int32_t>(1);
  auto* info = call.output<int32_t>(2);
  const Tensor& x = call.in(0);
  const int64_t m = x.shape(-2);
  const int64_t n = x.shape(-1);
  if (is_tiny_batch(x)) {
    run_tiny({.job = TinyBatch::Job::kLu, .a = x, .result = out, .pivots = pivots});
  } else {
    for_each_matrix(x, [&](int64_t index) {
      const ScratchMatrix<T> a(m, n);
      copy_matrix<T>(matrix_at<T>(x, index), m, n, a);
      Blocked<T>::lu(a, m, n, pivots + index * std::min(m, n));
      copy_matrix<T>(a.view(), m, n, {out + index * m * n, n});
    });
  }
  const bool refuses_singular = call.attrs.as<LuAttrs>().refuses_singular;
  for (int64_t index = 0, count = count_matrices(x); index < count; ++index) {
    info[index] = first_bad_pivot(out + index * m * n, m, n, [](T pivot) { return pivot == T(0); });
    if (info[index] == 0 || !refuses_singular) continue;
    fail(ErrorKind::kInvalidArgument, {}, "{} is singular, so not invertible: pivot {} is zero",
         name_of_matrix(x, index), info[index]);
  }
}

void check_pivots(const OpCall& call) {
  const int64_t rows = call.attrs.as<PermutationAttrs>().rows;
  const auto* pivots = call.input<int32_t>(0);
  for (int64_t i = 0, count = call.in(0).numel(); i < count; ++i) {
    check(pivots[i] >= 1 && pivots[i] <= rows, {}, "the pivot {} is outside [1, {}]", pivots[i],
          rows);
  }
}

void permutation(const OpCall& call) {
  check_pivots(call);
  const auto [rows, inverted] = call.attrs.as<PermutationAttrs>();
  const int64_t swaps = call.in(0).shape(-1);
  const auto* pivots = call.input<int32_t>(0);
  auto* order = call.output<int64_t>();
  for (const int64_t* end = order + call.out().numel(); order < end; order += rows) {
    std::iota(order, order + rows, 0);
    for (int64_t step = 0; step < swaps; ++step) {
      const int64_t i = inverted ? swaps - 1 - step : step;
      std::swap(order[i], order[pivots[i] - 1]);
    }
    pivots += swaps;
  }
}

// With two results, they are the sign and the logarithm of the magnitude.
template <class T>
void determinant(const OpCall& call) {
  using Wide = std::conditional_t<kIsComplex<T>, std::complex<double>, double>;
  const int64_t n = call.in(1).shape(-1);
  const T* factors = call.input<T>(1);
  const auto* pivots = call.input<int32_t>(2);
  T* products = call.output<T>();
  RealOf<T>* logarithms = call.outputs.size() > 1 ? call.output<RealOf<T>>(1) : nullptr;
  parallel_for(call.out().numel(), 16 * n, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      Wide product = 1;
      double logarithm = 0;
      bool is_odd = false;
      for (int64_t i = 0; i < n; ++i) {
        Wide pivot = factors[(index * n + i) * n + i];
        is_odd ^= pivots[index * n + i] != i + 1;
        if (logarithms != nullptr) {
          const double size = std::abs(pivot);
          logarithm += std::log(size);
          if (size != 0)
            pivot = std::isinf(size) && !kIsComplex<T> ? std::copysign(1, std::real(pivot))
                                                       : pivot / size;
        }
        product *= pivot;
      }
      // Subtracting from zero gives no negative zero.
      products[index] = static_cast<T>(is_odd ? Wide(0) - product : Wide(0) + product);
      if (logarithms != nullptr) logarithms[index] = static_cast<RealOf<T>>(logarithm);
    }
  });
}

// Only factoring shows a bad matrix, and checking ahead would double that work. This check just
// tells static functions that the kernel may fail, so that they neither drop nor move it.
void fails_only_when_run(const OpCall& /*call*/) {}

const RegisterKernels kKernels{
    {.op = "cholesky",
     .dtypes = kLinalgDTypes,
     .run = OARLOCK_LINALG_KERNEL(cholesky),
     .strided = input(0),
     .check_values = fails_only_when_run},
    {"cholesky_grad", kLinalgDTypes, OARLOCK_LINALG_KERNEL(cholesky_grad), input(0) | input(1)},
    {.op = "lu",
     .dtypes = kLinalgDTypes,
     .run = OARLOCK_LINALG_KERNEL(lu),
     .strided = input(0),
     .check_values = fails_only_when_run},
    {.op = "pivots_to_permutation",
     .dtypes = dtypes(kInt64),
     .run = permutation,
     .check_values = check_pivots,
     .checked = input(0)},
    {"det", kLinalgDTypes, OARLOCK_LINALG_KERNEL(determinant), input(0)},
    {"slogdet", kLinalgDTypes, OARLOCK_LINALG_KERNEL(determinant), input(0)},
};

}  // namespace
}  // namespace oarlock::cpu
