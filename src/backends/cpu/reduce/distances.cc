// Distances between rows and columns. A vector holds several columns, so short rows are quick too.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/simd/float_kernel.h"
#include "core/parallel.h"
#include "op/attrs/distance.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/reduce/distances.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/simd-inl.h"
#include "backends/cpu/simd/sleef-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

enum class Norm : uint8_t { kZero, kOne, kTwo, kInfinity, kOther };

template <Norm kNorm, class T>
struct Metric {
  using V = Vec<T>;

  HWY_INLINE V add(V total, V difference) const {
    const V size = hn::Abs(difference);
    if constexpr (kNorm == Norm::kZero) {
      return total + hn::IfThenElse(hn::Gt(size, splat<T>(0)), splat<T>(1), size);
    } else if constexpr (kNorm == Norm::kOne) {
      return total + size;
    } else if constexpr (kNorm == Norm::kTwo) {
      return hn::MulAdd(difference, difference, total);
    } else if constexpr (kNorm == Norm::kInfinity) {
      return hn::IfThenElse(hn::Or(hn::Gt(size, total), hn::IsNaN(size)), size, total);
    } else {
      return total + sleef_pow(size, splat(p));
    }
  }

  HWY_INLINE V finish(V total) const {
    if constexpr (kNorm == Norm::kTwo) return hn::Sqrt(total);
    if constexpr (kNorm == Norm::kOther) return sleef_pow(total, splat(1 / p));
    return total;
  }

  // The derivative by one difference, which is taken as zero where that is.
  HWY_INLINE V slope(V difference, V distance) const {
    const V size = hn::Abs(difference);
    V steepness = splat<T>(kNorm == Norm::kOne ? 1 : 0);
    if constexpr (kNorm == Norm::kTwo) {
      steepness = size / hn::IfThenElse(hn::Eq(distance, splat<T>(0)), splat<T>(1), distance);
    } else if constexpr (kNorm == Norm::kInfinity) {
      steepness = hn::IfThenElseZero(hn::Eq(size, distance), splat<T>(1));
    } else if constexpr (kNorm == Norm::kOther) {
      steepness =
          sleef_pow(size / hn::IfThenElse(hn::Eq(distance, splat<T>(0)), splat<T>(1), distance),
                    splat(p - 1));
    }
    return hn::IfThenZeroElse(hn::Eq(size, splat<T>(0)), hn::CopySign(steepness, difference));
  }

  T p;
};

template <class T, class Body>
void visit_metric(const OpCall& call, const Body& body) {
  const auto p = static_cast<T>(call.attrs.as<DistanceAttrs>().p);
  if (p == 0) return body(Metric<Norm::kZero, T>{p});
  if (p == 1) return body(Metric<Norm::kOne, T>{p});
  if (p == 2) return body(Metric<Norm::kTwo, T>{p});
  if (std::isinf(p)) return body(Metric<Norm::kInfinity, T>{p});
  body(Metric<Norm::kOther, T>{p});
}

// `count` columns of `length` elements, in a matrix whose rows are `stride` apart.
template <class T>
struct Columns {
  const T* first;
  int64_t count;
  int64_t length;
  int64_t stride;
};

template <class Distance, class T>
void measure(const Distance& metric, const T* row, const Columns<T>& columns, T* out) {
  constexpr int64_t kVectors = 4;  // Independent sums hide the latency of each.
  int64_t j = 0;
  for (; j + kVectors * kLanes<T> <= columns.count; j += kVectors * kLanes<T>) {
    std::array<Vec<T>, kVectors> totals;
    for (Vec<T>& total : totals) total = splat<T>(0);
    for (int64_t k = 0; k < columns.length; ++k) {
      const T* others = columns.first + k * columns.stride + j;
      for (int64_t v = 0; v < kVectors; ++v) {
        totals[v] = metric.add(totals[v], splat(row[k]) - load(others + v * kLanes<T>));
      }
    }
    for (int64_t v = 0; v < kVectors; ++v)
      store<T>(metric.finish(totals[v]), out + j + v * kLanes<T>);
  }
  for (; j < columns.count; j += kLanes<T>) {
    const int64_t lanes = std::min(kLanes<T>, columns.count - j);
    Vec<T> total = splat<T>(0);
    for (int64_t k = 0; k < columns.length; ++k) {
      const T* others = columns.first + k * columns.stride + j;
      total = metric.add(total, splat(row[k]) - load_first(others, lanes));
    }
    store_first<T>(metric.finish(total), out + j, lanes);
  }
}

template <class Distance, class T>
void differentiate(const Distance& metric, const T* row, const Columns<T>& columns,
                   const T* distances, const T* g, T* out) {
  for (int64_t k = 0; k < columns.length; ++k) {
    const T* others = columns.first + k * columns.stride;
    const Vec<T> own = splat(row[k]);
    Vec<T> total = splat<T>(0);
    int64_t j = 0;
    for (; j + kLanes<T> <= columns.count; j += kLanes<T>) {
      total =
          hn::MulAdd(load(g + j), metric.slope(own - load(others + j), load(distances + j)), total);
    }
    if (const int64_t lanes = columns.count - j; lanes > 0) {
      const Vec<T> difference = own - load_first(others + j, lanes, row[k]);
      total = hn::MulAdd(load_first(g + j, lanes),
                         metric.slope(difference, load_first(distances + j, lanes)), total);
    }
    out[k] = sum_of_lanes(total);
  }
}

// Calls body(metric, i, row, columns) for row i of all batches, and the columns of its batch.
template <class T, class Body>
void for_each_row(const OpCall& call, const Body& body) {
  if (call.out().numel() == 0) return;
  const Shape& shape = call.in(0).shape();
  const int64_t length = shape[2];
  const int64_t count = call.in(1).shape(2);
  parallel_for(shape[0] * shape[1], count * (length + 1), [&](int64_t begin, int64_t end) {
    visit_metric<T>(call, [&](const auto& metric) {
      for (int64_t i = begin; i < end; ++i) {
        const T* columns = call.input<T>(1) + i / shape[1] * length * count;
        body(metric, i, call.input<T>(0) + i * length, Columns<T>{columns, count, length, count});
      }
    });
  });
}

template <class T>
void cdist(const OpCall& call) {
  for_each_row<T>(call,
                  [&](const auto& metric, int64_t i, const T* row, const Columns<T>& columns) {
                    measure(metric, row, columns, call.output<T>() + i * columns.count);
                  });
}

template <class T>
void cdist_grad(const OpCall& call) {
  for_each_row<T>(
      call, [&](const auto& metric, int64_t i, const T* row, const Columns<T>& columns) {
        differentiate(metric, row, columns, call.input<T>(2) + i * columns.count,
                      call.input<T>(3) + i * columns.count, call.output<T>() + i * columns.length);
      });
}

template <class T>
void pdist(const OpCall& call) {
  const int64_t n = call.in(0).shape(0);
  const int64_t length = call.in(0).shape(1);
  parallel_for(n, n * (length + 1) / 2, [&](int64_t begin, int64_t end) {
    visit_metric<T>(call, [&](const auto& metric) {
      for (int64_t task = begin; task < end; ++task) {
        // Rows with many later ones alternate with those that have few.
        const int64_t i = task % 2 == 0 ? task / 2 : n - 1 - task / 2;
        const Columns<T> later{call.input<T>(1) + i + 1, n - 1 - i, length, n};
        measure(metric, call.input<T>(0) + i * length, later,
                call.output<T>() + i * (2 * n - 1 - i) / 2);
      }
    });
  });
}

}  // namespace

OARLOCK_DEFINE_FLOAT_KERNEL(cdist, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(cdist_grad, call.in(0))
OARLOCK_DEFINE_FLOAT_KERNEL(pdist, call.in(0))

}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(cdist_kernel);
HWY_EXPORT(cdist_grad_kernel);
HWY_EXPORT(pdist_kernel);

const RegisterKernels kKernels{
    OARLOCK_FLOAT_KERNEL(cdist),
    OARLOCK_FLOAT_KERNEL(cdist_grad),
    OARLOCK_FLOAT_KERNEL(pdist),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
