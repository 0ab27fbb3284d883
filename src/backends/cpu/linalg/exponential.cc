// The matrix exponential, by scaling and squaring with a diagonal Pade approximant. The bounds on
// the norm are those of Higham, "The scaling and squaring method for the matrix exponential
// revisited" (2005).
#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "backends/cpu/gemm/complex.h"
#include "backends/cpu/linalg/blocked.h"
#include "backends/cpu/linalg/rows.h"

namespace oarlock::cpu {
namespace {

struct Approximant {
  int degree;
  double largest_norm;  // Up to this 1-norm, its backward error is below the unit roundoff.
};
constexpr Approximant kForSingle[] = {{3, 0.42}, {5, 1.8}, {7, 3.9}};
constexpr Approximant kForDouble[] = {{3, 0.0149}, {5, 0.25}, {7, 0.95}, {9, 2.09}, {13, 5.37}};

// The largest mean of a column's magnitudes, which unlike their sum cannot overflow.
template <class T>
double largest_column_mean(MatrixView<T> a, int64_t n) {
  double largest = 0;
  for (int64_t j = 0; j < n; ++j) {
    double mean = 0;
    for (int64_t i = 0; i < n; ++i) mean += std::abs(*a.from(i, j).data) / static_cast<double>(n);
    if (!std::isfinite(mean)) return mean;
    largest = std::max(largest, mean);
  }
  return largest;
}

template <class T>
void exponential(MatrixView<T> x, int64_t n, Matrix<T> out) {
  using Real = RealOf<T>;
  const int64_t size = n * n;
  const double mean = largest_column_mean(x, n);
  if (!std::isfinite(mean)) {
    std::fill_n(out.data, size, std::numeric_limits<Real>::quiet_NaN());
    return;
  }
  std::span<const Approximant> choices = kForDouble;
  if (std::is_same_v<Real, float>) choices = kForSingle;
  const auto suffices = [&](const Approximant& one, int halvings) {
    return std::ldexp(mean, -halvings) * static_cast<double>(n) <= one.largest_norm;
  };
  while (choices.size() > 1 && !suffices(choices.front(), 0)) choices = choices.subspan(1);
  const int degree = choices.front().degree;
  int squarings = 0;
  while (!suffices(choices.front(), squarings)) ++squarings;

  const Scratch<T> memory(checked_multiply(size, 6));
  T* a = memory.data();
  T* square = a + size;
  T* power = a + 2 * size;
  T* spare = a + 3 * size;
  T* even = a + 4 * size;
  T* odd = a + 5 * size;  // Without its factor `a`.
  const auto multiply = [n](const T* left, const T* right, T* to) {
    gemm(Gemm<T>{n, n, n, {left, n, 1}, {right, n, 1}, to, n});
  };
  copy_matrix<T>(x, n, n, {a, n}, std::ldexp(Real{1}, -squarings));
  multiply(a, a, square);
  std::copy_n(square, size, power);
  std::fill_n(even, 2 * size, T(0));
  for (int64_t i = 0; i < size; i += n + 1) {
    even[i] = 1;
    odd[i] = 0.5;
  }
  double coefficient = 0.5;
  for (int j = 2; j <= degree; ++j) {
    coefficient *= (degree - j + 1.0) / (j * (2 * degree - j + 1));
    if (j % 2 == 0 && j > 2) {
      multiply(power, square, spare);
      std::swap(power, spare);
    }
    const T factor = static_cast<Real>(-coefficient);
    eliminate<T>({j % 2 == 0 ? even : odd, size, &factor, 1, {power, size}, 1});
  }

  // The approximant is (even + a odd) / (even - a odd).
  multiply(a, odd, spare);
  for (int64_t i = 0; i < size; ++i) {
    power[i] = even[i] + spare[i];
    even[i] -= spare[i];
  }
  const Scratch<int32_t> pivots(n);
  Blocked<T>::lu({even, n}, n, n, pivots.data());
  Blocked<T>::solve_lu({even, n, 1}, pivots.data(), false, n, {power, n}, n);
  for (int i = 0; i < squarings; ++i) {
    multiply(power, power, spare);
    std::swap(power, spare);
  }
  std::copy_n(power, size, out.data);
}

void run_exponential(const OpCall& call) {
  const Tensor& x = call.in(0);
  visit_linalg(call.dtype, [&]<class T>(T) {
    for_each_matrix(x, [&](int64_t index) {
      exponential(matrix_at<T>(x, index), x.shape(-1), result_at<T>(call.out(), index));
    });
  });
}

const RegisterKernels kKernels{{"matrix_exp", kLinalgDTypes, run_exponential, input(0)}};

}  // namespace
}  // namespace oarlock::cpu
