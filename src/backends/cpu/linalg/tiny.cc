#include "backends/cpu/linalg/tiny.h"

#include <algorithm>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/linalg/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/linalg/tiny.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

using Job = TinyBatch::Job;

// A matrix whose elements are vectors.
template <class T>
struct Lanes {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  HWY_INLINE T* at(int64_t i, int64_t j) const { return data + i * row_stride + j * column_stride; }
  HWY_INLINE Vec<T> operator()(int64_t i, int64_t j) const { return load(at(i, j)); }
  HWY_INLINE void set(int64_t i, int64_t j, Vec<T> value) const { store<T>(value, at(i, j)); }
  HWY_INLINE Lanes from_lane(int64_t lane) const {
    return {data + lane, row_stride, column_stride};
  }
  HWY_INLINE Lanes transposed_if(bool condition) const {
    return condition ? Lanes{data, column_stride, row_stride} : *this;
  }
};

// start - the sum of a(i, p) b(p, j) for p in [begin, end)
template <class T>
HWY_INLINE Vec<T> minus_dot(Vec<T> start, Lanes<T> a, int64_t i, Lanes<T> b, int64_t j,
                            int64_t begin, int64_t end) {
  for (int64_t p = begin; p < end; ++p) start = hn::NegMulAdd(a(i, p), b(p, j), start);
  return start;
}

template <class T>
HWY_INLINE void cholesky(Lanes<T> upper, int64_t n) {
  const Lanes<T> lower = upper.transposed_if(true);
  for (int64_t i = 0; i < n; ++i) {
    const Vec<T> pivot = minus_dot(upper(i, i), lower, i, upper, i, 0, i);
    const Vec<T> root = hn::IfThenElse(hn::Gt(pivot, splat(T{0})), hn::Sqrt(pivot), pivot);
    upper.set(i, i, root);
    for (int64_t j = i + 1; j < n; ++j) {
      upper.set(i, j, hn::Div(minus_dot(upper(i, j), lower, i, upper, j, 0, i), root));
      upper.set(j, i, splat(T{0}));
    }
  }
}

template <class T>
HWY_INLINE void cholesky_grad(Lanes<T> upper, Lanes<T> gradient, int64_t n) {
  for (int64_t i = n - 1; i >= 0; --i) {
    for (int64_t j = n - 1; j >= i; --j) {
      const Vec<T> half = hn::Mul(gradient(i, j), splat(T{0.5}));
      const Vec<T> value = hn::Div(minus_dot(half, upper, i, gradient, j, i + 1, n), upper(i, i));
      gradient.set(i, j, value);
      gradient.set(j, i, value);
    }
  }
}

// In each lane, exchanges row `i` with the row at or below it that `other` names.
template <class T>
HWY_INLINE void swap_rows(Lanes<T> a, int64_t rows, int64_t columns, int64_t i, Vec<T> other) {
  for (int64_t row = i + 1; row < rows; ++row) {
    const auto is_it = hn::Eq(other, splat(static_cast<T>(row)));
    for (int64_t j = 0; j < columns; ++j) {
      const Vec<T> above = a(i, j);
      const Vec<T> below = a(row, j);
      a.set(i, j, hn::IfThenElse(is_it, below, above));
      a.set(row, j, hn::IfThenElse(is_it, above, below));
    }
  }
}

// Left-looking. `pivots` is a column of row numbers, counted from 0.
template <class T>
HWY_INLINE void lu(Lanes<T> a, int64_t n, Lanes<T> pivots) {
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 1; i < n; ++i) a.set(i, j, minus_dot(a(i, j), a, i, a, j, 0, std::min(i, j)));
    Vec<T> largest = hn::Abs(a(j, j));
    Vec<T> best = splat(static_cast<T>(j));
    for (int64_t i = j + 1; i < n; ++i) {
      const auto is_larger = hn::Gt(hn::Abs(a(i, j)), largest);
      largest = hn::IfThenElse(is_larger, hn::Abs(a(i, j)), largest);
      best = hn::IfThenElse(is_larger, splat(static_cast<T>(i)), best);
    }
    pivots.set(j, 0, best);
    swap_rows(a, n, n, j, best);
    const Vec<T> divisor = hn::IfThenElse(hn::Eq(largest, splat(T{0})), splat(T{1}), a(j, j));
    for (int64_t i = j + 1; i < n; ++i) a.set(i, j, hn::Div(a(i, j), divisor));
  }
}

template <class T>
HWY_INLINE void substitute(Lanes<T> given, const SolveAttrs& options, int64_t n, Lanes<T> b,
                           int64_t k) {
  const Lanes<T> a = given.transposed_if(options.transposed);
  const bool upper = options.upper != options.transposed;
  for (int64_t known = 0; known < n; ++known) {
    const int64_t i = upper ? n - 1 - known : known;
    const int64_t first = upper ? i + 1 : 0;
    for (int64_t j = 0; j < k; ++j) {
      const Vec<T> rest = minus_dot(b(i, j), a, i, b, j, first, first + known);
      b.set(i, j, options.unit_diagonal ? rest : hn::Div(rest, a(i, i)));
    }
  }
}

template <class T>
HWY_INLINE void solve_lu(Lanes<T> a, Lanes<T> pivots, bool transposed, int64_t n, Lanes<T> b,
                         int64_t k) {
  const SolveAttrs lower{transposed, false, true};
  const SolveAttrs upper{transposed, true, false};
  for (int64_t i = 0; i < n && !transposed; ++i) swap_rows(b, n, k, i, pivots(i, 0));
  substitute(a, transposed ? upper : lower, n, b, k);
  substitute(a, transposed ? lower : upper, n, b, k);
  for (int64_t i = n - 1; i >= 0 && transposed; --i) swap_rows(b, n, k, i, pivots(i, 0));
}

// The matrices from `first` on, with each element's values side by side. Spare lanes compute on old
// values. The smallest matrices fill several vectors, so that their chains of divisions overlap.
template <class T>
struct Group {
  int64_t first;
  int64_t count;
  int64_t width;
  T* memory;

  Lanes<T> matrix_at(T* place, int64_t columns) const { return {place, columns * width, width}; }
  void gather(const Tensor& x, int64_t size, Lanes<T> to) const {
    copy_matrix<T>({host_data<T>(x) + first * size, 1, size}, size, count, {to.data, width});
  }
  void scatter(Lanes<T> from, int64_t size, T* to) const {
    copy_matrix<T>({from.data, 1, width}, count, size, {to + first * size, size});
  }
};

// For each matrix, `memory` has room for `elements`, and there are about `steps` multiplications.
template <class T>
void for_each_group(int64_t count, int64_t elements, int64_t steps,
                    FunctionRef<void(const Group<T>&)> body) {
  constexpr int64_t kCachedElements = 256;
  const int64_t vectors = std::clamp<int64_t>(kCachedElements / elements, 1, 8);
  const int64_t width = vectors * kLanes<T>;
  const int64_t work = 256 + elements * width + 2 * steps * vectors;
  parallel_for(ceil_div(count, width), work, [&](int64_t begin, int64_t end) {
    const Scratch<T> memory(elements * width);
    std::fill_n(memory.data(), elements * width, 0);
    for (int64_t first = begin * width; first < end * width; first += width) {
      body({first, std::min(width, count - first), width, memory.data()});
    }
  });
}

template <class T>
HWY_INLINE void run_job(Job job, const SolveAttrs& options, int64_t n, int64_t k, Lanes<T> a,
                        Lanes<T> b, Lanes<T> pivots) {
  const bool is_lower = !options.upper;
  switch (job) {
    case Job::kCholesky:
      return cholesky(a.transposed_if(is_lower), n);
    case Job::kCholeskyGrad:
      return cholesky_grad(a.transposed_if(is_lower), b.transposed_if(is_lower), n);
    case Job::kLu:
      return lu(a, n, pivots);
    case Job::kTriangularSolve:
      return substitute(a, options, n, b, k);
    case Job::kLuSolve:
      return solve_lu(a, pivots, options.transposed, n, b, k);
  }
}

template <class T>
void run_group(const TinyBatch& batch, int64_t n, int64_t k, const Group<T>& group) {
  const Lanes<T> a = group.matrix_at(group.memory, n);
  const Lanes<T> b = group.matrix_at(a.at(n, 0), k);
  const Lanes<T> pivots = group.matrix_at(b.at(n, 0), 1);
  const auto for_each_pivot = [&](const auto& visit) {
    int32_t* stored = batch.pivots + group.first * n;
    for (int64_t i = 0; i < n; ++i) {
      T* rows = pivots.at(i, 0);
      for (int64_t lane = 0; lane < group.count; ++lane) visit(stored[lane * n + i], rows[lane]);
    }
  };
  if (batch.job == Job::kLuSolve) {
    for_each_pivot([](int32_t stored, T& row) { row = static_cast<T>(stored - 1); });
  }
  group.gather(batch.a, n * n, a);
  if (k > 0) group.gather(batch.b, n * k, b);
  for (int64_t lane = 0; lane < group.count; lane += kLanes<T>) {
    run_job(batch.job, batch.options, n, k, a.from_lane(lane), b.from_lane(lane),
            pivots.from_lane(lane));
  }
  if (batch.job == Job::kLu) {
    for_each_pivot([](int32_t& stored, T row) { stored = static_cast<int32_t>(row) + 1; });
  }
  group.scatter(k > 0 ? b : a, n * (k > 0 ? k : n), static_cast<T*>(batch.result));
}

template <class T>
void run_groups(const TinyBatch& batch) {
  const int64_t n = batch.a.shape(-1);
  const int64_t k = batch.b.defined() ? batch.b.shape(-1) : 0;
  for_each_group<T>(count_matrices(batch.a), n * (n + k + 1), n * n * (k > 0 ? k : n),
                    [&](const Group<T>& group) HWY_ATTR { run_group(batch, n, k, group); });
}

template <class T>
void multiply_groups(const Tensor& left, const Tensor& right, BandAttrs band, T* result) {
  const int64_t n = left.shape(-2);
  const int64_t k = left.shape(-1);
  const auto multiply = [&](const Group<T>& group) HWY_ATTR {
    const Lanes<T> a = group.matrix_at(group.memory, k);
    const Lanes<T> b = group.matrix_at(a.at(n, 0), k).transposed_if(true);
    const Lanes<T> c = group.matrix_at(b.at(0, n), n);
    group.gather(left, n * k, a);
    group.gather(right, n * k, b);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < n; ++j) {
        const bool is_inside = j - i >= band.lowest && j - i <= band.highest;
        for (int64_t lane = 0; lane < group.count; lane += kLanes<T>) {
          c.from_lane(lane).set(i, j,
                                minus_dot(splat(T{0}), a.from_lane(lane), i, b.from_lane(lane), j,
                                          0, is_inside ? k : 0));
        }
      }
    }
    group.scatter(c, n * n, result);
  };
  for_each_group<T>(count_matrices(left), n * (n + 2 * k), n * n * k, multiply);
}

}  // namespace

void run_tiny_batch(const TinyBatch& batch) {
  batch.a.dtype() == kFloat32 ? run_groups<float>(batch) : run_groups<double>(batch);
}

void multiply_tiny_batch(const Tensor& left, const Tensor& right, BandAttrs band,
                         const Tensor& result) {
  result.dtype() == kFloat32 ? multiply_groups(left, right, band, host_data<float>(result))
                             : multiply_groups(left, right, band, host_data<double>(result));
}

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {

HWY_EXPORT(run_tiny_batch);
HWY_EXPORT(multiply_tiny_batch);

bool is_tiny_batch(const Tensor& a, int64_t k) {
  constexpr int64_t kFewestMatrices = 4;
  return !is_complex(a.dtype()) && a.shape(-2) == a.shape(-1) && a.numel() > 0 && k > 0 &&
         std::max(a.shape(-1), k) <= kLongestTinySide && count_matrices(a) >= kFewestMatrices;
}

void run_tiny(TinyBatch batch) {
  for (Tensor* x : {&batch.a, &batch.b}) {
    if (x->defined() && !x->is_contiguous()) {
      *x = with_layout(*x, contiguous_strides(x->shape()), x->dtype());
    }
  }
  HWY_DYNAMIC_DISPATCH(run_tiny_batch)(batch);
}

void negated_tiny_products(const Tensor& left, const Tensor& right, BandAttrs band,
                           const Tensor& result) {
  HWY_DYNAMIC_DISPATCH(multiply_tiny_batch)(left, right, band, result);
}

}  // namespace oarlock::cpu
#endif
