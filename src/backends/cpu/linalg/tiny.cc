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

// A matrix whose elements are vectors.
template <class T>
struct Lanes {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  HWY_INLINE T* at(int64_t i, int64_t j) const {
    return data + (i * row_stride + j * column_stride) * kLanes<T>;
  }
  HWY_INLINE Vec<T> operator()(int64_t i, int64_t j) const { return load(at(i, j)); }
  HWY_INLINE void set(int64_t i, int64_t j, Vec<T> value) const { store<T>(value, at(i, j)); }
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
void cholesky(Lanes<T> upper, int64_t n) {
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
void cholesky_grad(Lanes<T> upper, Lanes<T> gradient, int64_t n) {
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
void swap_rows(Lanes<T> a, int64_t rows, int64_t columns, int64_t i, Vec<T> other) {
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
void lu(Lanes<T> a, int64_t n, Lanes<T> pivots) {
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
void substitute(Lanes<T> given, const SolveAttrs& options, int64_t n, Lanes<T> b, int64_t k) {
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
void solve_lu(Lanes<T> a, Lanes<T> pivots, bool transposed, int64_t n, Lanes<T> b, int64_t k) {
  const SolveAttrs lower{transposed, false, true};
  const SolveAttrs upper{transposed, true, false};
  for (int64_t i = 0; i < n && !transposed; ++i) swap_rows(b, n, k, i, pivots(i, 0));
  substitute(a, transposed ? upper : lower, n, b, k);
  substitute(a, transposed ? lower : upper, n, b, k);
  for (int64_t i = n - 1; i >= 0 && transposed; --i) swap_rows(b, n, k, i, pivots(i, 0));
}

// The matrices from `first` on, at most one for each lane. Spare lanes compute on old values.
template <class T>
struct Group {
  int64_t first;
  int64_t count;
  T* memory;

  void gather(const Tensor& x, int64_t size, Lanes<T> to) const {
    copy_matrix<T>({host_data<T>(x) + first * size, 1, size}, size, count, {to.data, kLanes<T>});
  }
  void scatter(Lanes<T> from, int64_t size, T* to) const {
    copy_matrix<T>({from.data, 1, kLanes<T>}, count, size, {to + first * size, size});
  }
};

// `memory` has room for `vectors` of them, and each group takes about `steps` multiplications.
template <class T>
void for_each_group(int64_t count, int64_t vectors, int64_t steps,
                    FunctionRef<void(const Group<T>&)> body) {
  const int64_t size = vectors * kLanes<T>;
  parallel_for(ceil_div(count, kLanes<T>), 256 + size + 2 * steps, [&](int64_t begin, int64_t end) {
    const Scratch<T> memory(size);
    std::fill_n(memory.data(), size, 0);
    for (int64_t first = begin * kLanes<T>; first < end * kLanes<T>; first += kLanes<T>) {
      body({first, std::min(kLanes<T>, count - first), memory.data()});
    }
  });
}

template <class T>
void run_group(const TinyBatch& batch, int64_t n, int64_t k, const Group<T>& group) {
  using Job = TinyBatch::Job;
  const Lanes<T> a{group.memory, n, 1};
  const Lanes<T> b{a.at(n, 0), k, 1};
  const Lanes<T> pivots{b.at(n, 0), 1, 1};
  const auto for_each_pivot = [&](const auto& visit) {
    for (int64_t lane = 0; lane < group.count; ++lane) {
      int32_t* stored = batch.pivots + (group.first + lane) * n;
      for (int64_t i = 0; i < n; ++i) visit(stored[i], pivots.at(i, 0)[lane]);
    }
  };
  group.gather(batch.a, n * n, a);
  if (k > 0) group.gather(batch.b, n * k, b);
  const bool is_lower = !batch.options.upper;
  switch (batch.job) {
    case Job::kCholesky:
      cholesky(a.transposed_if(is_lower), n);
      break;
    case Job::kCholeskyGrad:
      cholesky_grad(a.transposed_if(is_lower), b.transposed_if(is_lower), n);
      break;
    case Job::kLu:
      lu(a, n, pivots);
      for_each_pivot([](int32_t& stored, T row) { stored = static_cast<int32_t>(row) + 1; });
      break;
    case Job::kTriangularSolve:
      substitute(a, batch.options, n, b, k);
      break;
    case Job::kLuSolve:
      for_each_pivot([](int32_t stored, T& row) { row = static_cast<T>(stored - 1); });
      solve_lu(a, pivots, batch.options.transposed, n, b, k);
      break;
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
    const Lanes<T> a{group.memory, k, 1};
    const Lanes<T> b{a.at(n, 0), 1, k};
    const Lanes<T> c{b.at(0, n), n, 1};
    group.gather(left, n * k, a);
    group.gather(right, n * k, b);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j < n; ++j) {
        const bool is_inside = j - i >= band.lowest && j - i <= band.highest;
        c.set(i, j, minus_dot(splat(T{0}), a, i, b, j, 0, is_inside ? k : 0));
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
