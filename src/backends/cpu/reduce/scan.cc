// Kernels that go along one axis in order: argmax, argmin, running totals and extrema, and
// recurrences.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "backends/cpu/simd/stored.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/reduction.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kStripWidth = 64;

using One = std::integral_constant<int64_t, 1>;

// Neighbouring lines along the axis, which are walked together.
template <class Count>
struct Strip {
  template <class T>
  using PerLine = std::array<T, std::is_same_v<Count, One> ? 1 : kStripWidth>;

  int64_t start;          // Of the first line, in the input.
  int64_t reduced_start;  // The same in a tensor without the axis.
  Count width;
  int64_t length;
  Count stride;
};

template <class Body>
void for_each_strip(const OpCall& call, int64_t axis, const Body& body, int64_t cost = 4) {
  const Shape& shape = call.in(0).shape();
  if (call.in(0).numel() == 0) return;
  const int64_t length = shape[axis];
  const int64_t inner = product(shape, axis + 1, shape.size());
  const int64_t strips = ceil_div(inner, kStripWidth);
  const int64_t work = cost * length * std::min(inner, kStripWidth);
  parallel_for(product(shape, 0, axis) * strips, work, [&](int64_t begin, int64_t end) {
    // Apart, so that the compiler keeps the totals of single lines in registers.
    if (inner == 1) {
      for (int64_t line = begin; line < end; ++line)
        body(Strip<One>{line * length, line, {}, length, {}});
      return;
    }
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / strips;
      const int64_t column = task % strips * kStripWidth;
      body(Strip<int64_t>{outer * length * inner + column, outer * inner + column,
                          std::min(kStripWidth, inner - column), length, inner});
    }
  });
}

// A number that orders as the element does. The bits of a float16 do when they are read as a
// bfloat16, which is quicker than converting them; only a NaN needs more bits set.
template <class T>
[[gnu::always_inline]] inline auto key_at(const T* element) {
  if constexpr (std::is_same_v<T, Float16>) {
    const bool is_nan = static_cast<int16_t>(element->bits & 0x7fff) > 0x7c00;
    return BFloat16{static_cast<uint16_t>(element->bits | (is_nan ? 0x7fc0 : 0))}.to_float();
  } else {
    return number_at(element);
  }
}

// A NaN beats every number.
template <bool kLargest, class T>
bool beats(T value, T best) {
  return !(kLargest ? value <= best : value >= best);
}

// The first extreme element, or the first NaN.
template <bool kLargest, class T>
void find_extremes(const T* in, int64_t* out, const Strip<One>& strip) {
  constexpr int64_t kBlock = 32;
  auto best = key_at(in);
  int64_t position = 0;
  for (int64_t i = 1; i < strip.length && !std::isnan(best); i += kBlock) {
    const int64_t end = std::min(i + kBlock, strip.length);
    // Few blocks of a long line hold a new extreme, and this test is vectorised.
    if (end == i + kBlock) {
      int winners = 0;
#pragma omp simd reduction(+ : winners)
      for (int64_t j = 0; j < kBlock; ++j)
        winners += beats<kLargest>(key_at(in + i + j), best) ? 1 : 0;
      if (winners == 0) continue;
    }
    for (int64_t j = i; j < end; ++j) {
      const auto value = key_at(in + j);
      if (std::isnan(value)) return static_cast<void>(*out = j);
      // Without a branch, which short lines would mispredict.
      position += (j - position) & -static_cast<int64_t>(beats<kLargest>(value, best));
      best = kLargest ? std::max(best, value) : std::min(best, value);
    }
  }
  *out = position;
}

// Row by row, with positions as wide as the values so that the loop is vectorised.
template <bool kLargest, class T>
void find_extremes(const T* in, int64_t* out, const Strip<int64_t>& strip) {
  constexpr int64_t kBlock = 1 << 20;  // A float counts this far.
  using Number = decltype(key_at(in));
  using Row = std::conditional_t<std::is_floating_point_v<Number>, Number, int32_t>;
  std::array<Number, kStripWidth> best;
  std::array<Row, kStripWidth> rows;
  for (int64_t column = 0; column < strip.width; ++column) best[column] = key_at(in + column);
  std::fill_n(out, strip.width, 0);
  for (int64_t first = 1; first < strip.length; first += kBlock) {
    rows.fill(-1);
    for (int64_t i = first; i < std::min(first + kBlock, strip.length); ++i) {
      const T* values = in + i * strip.stride;
      const auto row = static_cast<Row>(i - first);
#pragma omp simd
      for (int64_t column = 0; column < strip.width; ++column) {
        const Number old = best[column];
        const Row old_row = rows[column];
        const Number key = key_at(values + column);
        const Number value = std::isnan(old) ? old : key;
        const Row new_row = std::isnan(old) ? old_row : row;
        const bool wins = beats<kLargest>(value, old);
        best[column] = wins ? value : old;
        rows[column] = wins ? new_row : old_row;
      }
    }
    for (int64_t column = 0; column < strip.width; ++column) {
      if (rows[column] >= 0) out[column] = first + static_cast<int64_t>(rows[column]);
    }
  }
}

template <bool kLargest>
void arg_extreme_kernel(const OpCall& call) {
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    if constexpr (!kIsComplex<T>) {
      for_each_strip(call, call.attrs.as<AxisAttrs>().axis, [&](const auto& strip) {
        find_extremes<kLargest>(call.input<T>(0) + strip.start,
                                call.output<int64_t>() + strip.reduced_start, strip);
      });
    }
  });
}

// The position of the latest extreme element so far, or of the latest NaN.
template <bool kLargest, class T, class Count>
void follow_extremes(const T* in, int64_t* out, const Strip<Count>& strip) {
  typename Strip<Count>::template PerLine<NumberOf<T>> best;
  typename Strip<Count>::template PerLine<int64_t> positions{};
  for (int64_t column = 0; column < strip.width; ++column) best[column] = number_at(in + column);
  for (int64_t i = 0; i < strip.length; ++i, in += strip.stride, out += strip.stride) {
    for (int64_t column = 0; column < strip.width; ++column) {
      const auto value = number_at(in + column);
      if (std::isnan(value) || (kLargest ? value >= best[column] : value <= best[column])) {
        best[column] = value;
        positions[column] = i;
      }
      out[column] = positions[column];
    }
  }
}

template <bool kLargest>
void running_extreme_kernel(const OpCall& call) {
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    if constexpr (!kIsComplex<T>) {
      for_each_strip(call, call.attrs.as<AxisAttrs>().axis, [&](const auto& strip) {
        follow_extremes<kLargest>(call.input<T>(0) + strip.start,
                                  call.output<int64_t>() + strip.start, strip);
      });
    }
  });
}

// log(sum(exp(x))), kept as the largest x and the sum relative to that.
template <class T>
struct LogSum {
  T add(T x) {
    // Equal infinities have no difference.
    const double ratio = x == largest ? 1 : std::exp(-std::fabs(static_cast<double>(x) - largest));
    others = x > largest ? (others + 1) * ratio : others + ratio;
    largest = std::max(largest, x);
    return largest + std::log1p(static_cast<T>(others));
  }

  T largest = -std::numeric_limits<T>::infinity();
  double others = -1;  // The sum, less the 1 of the largest term.
};

void logcumsumexp_kernel(const OpCall& call) {
  constexpr int64_t kCost = 64;
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    const auto walk = [&]<class Count>(const Strip<Count>& strip) {
      const T* in = call.input<T>(0) + strip.start;
      T* out = call.output<T>() + strip.start;
      typename Strip<Count>::template PerLine<LogSum<T>> totals;
      for (int64_t i = 0; i < strip.length; ++i, in += strip.stride, out += strip.stride) {
        for (int64_t column = 0; column < strip.width; ++column) {
          out[column] = totals[column].add(in[column]);
        }
      }
    };
    for_each_strip(call, call.attrs.as<AxisAttrs>().axis, walk, kCost);
  });
}

template <class Combine, class T, class Total>
void accumulate(const OpCall& call) {
  const AxisAttrs attrs = call.attrs.as<AxisAttrs>();
  const T* in = call.input<T>(0);
  T* out = call.output<T>();
  for_each_strip(call, attrs.axis, [=]<class Count>(const Strip<Count>& strip) {
    const int64_t step = attrs.reverse != 0 ? -strip.stride : +strip.stride;
    int64_t at = strip.start + attrs.reverse * (strip.length - 1) * strip.stride;
    typename Strip<Count>::template PerLine<Total> totals;
    for (int64_t column = 0; column < strip.width; ++column)
      totals[column] = out[at + column] = in[at + column];
    for (int64_t i = 1; i < strip.length; ++i) {
      at += step;
      for (int64_t column = 0; column < strip.width; ++column) {
        totals[column] = Combine{}(totals[column], static_cast<Total>(in[at + column]));
        out[at + column] = static_cast<T>(totals[column]);
      }
    }
  });
}

// The product of the elements before each, times that of those after it.
template <class T>
void product_of_others_kernel(const OpCall& call) {
  const Scratch<double> scratch(call.in(0).numel());
  for_each_strip(
      call, call.attrs.as<AxisAttrs>().axis, [&]<class Count>(const Strip<Count>& strip) {
        const T* in = call.input<T>(0) + strip.start;
        T* out = call.output<T>() + strip.start;
        double* before = scratch.data() + strip.start;
        const auto walk = [&](int64_t at, int64_t step, const auto& visit) {
          typename Strip<Count>::template PerLine<double> products;
          products.fill(1);
          for (int64_t i = 0; i < strip.length; ++i, at += step) {
            for (int64_t column = 0; column < strip.width; ++column) {
              visit(at + column, products[column]);
              products[column] *= in[at + column];
            }
          }
        };
        walk(0, strip.stride, [=](int64_t at, double product) { before[at] = product; });
        walk((strip.length - 1) * strip.stride, -strip.stride,
             [=](int64_t at, double product) { out[at] = static_cast<T>(before[at] * product); });
      });
}

using WideComplex = std::complex<double>;

template <class Combine>
void running_total_kernel(const OpCall& call) {
  if (call.dtype == kInt64) return accumulate<Combine, int64_t, uint64_t>(call);
  if (call.dtype == kComplex64) return accumulate<Combine, std::complex<float>, WideComplex>(call);
  if (call.dtype == kComplex128) return accumulate<Combine, WideComplex, WideComplex>(call);
  visit_float(call.dtype, [&]<class T>(T /*type*/) { accumulate<Combine, T, double>(call); });
}

template <class T>
void recurrence_kernel(const OpCall& call) {
  const auto& attrs = call.attrs.as<AxisAttrs>();
  const bool reverse = attrs.reverse != 0;
  for_each_strip(call, attrs.axis, [&](const auto& strip) {
    const T* terms = call.input<T>(0) + strip.start;
    T* out = call.output<T>() + strip.start;
    // Every earlier line of links is one shorter.
    const int64_t first_link = strip.start - strip.reduced_start / strip.stride * strip.stride;
    const T* links = call.input<T>(1);
    const int64_t step = reverse ? -strip.stride : +strip.stride;
    int64_t from = reverse ? (strip.length - 1) * strip.stride : 0;
    std::copy_n(terms + from, +strip.width, out + from);
    for (int64_t i = 1; i < strip.length; ++i, from += step) {
      const int64_t to = from + step;
      const T* link = links + first_link + std::min(from, to);
      for (int64_t column = 0; column < strip.width; ++column) {
        out[to + column] = terms[to + column] + link[column] * out[from + column];
      }
    }
  });
}

constexpr DTypeSet kOrdered = kAllDTypes & ~kComplexes;
constexpr DTypeSet kTotals = kFloats | kComplexes | dtypes(kInt64);

const RegisterKernels kKernels{
    {.op = "argmax", .dtypes = kOrdered, .run = arg_extreme_kernel<true>},
    {.op = "argmin", .dtypes = kOrdered, .run = arg_extreme_kernel<false>},
    {.op = "cummax", .dtypes = kOrdered, .run = running_extreme_kernel<true>},
    {.op = "cummin", .dtypes = kOrdered, .run = running_extreme_kernel<false>},
    {.op = "logcumsumexp", .dtypes = kFloats, .run = logcumsumexp_kernel, .widens_halves = true},
    {.op = "cumsum",
     .dtypes = kTotals,
     .run = running_total_kernel<std::plus<>>,
     .widens_halves = true},
    {.op = "cumprod",
     .dtypes = kTotals,
     .run = running_total_kernel<std::multiplies<>>,
     .widens_halves = true},
    {.op = "product_of_others",
     .dtypes = dtypes(kFloat32),
     .run = product_of_others_kernel<float>,
     .widens_halves = true},
    {.op = "product_of_others",
     .dtypes = dtypes(kFloat64),
     .run = product_of_others_kernel<double>},
    {.op = "recurrence", .dtypes = dtypes(kFloat64), .run = recurrence_kernel<double>},
    {.op = "recurrence", .dtypes = dtypes(kComplex128), .run = recurrence_kernel<WideComplex>},
};

}  // namespace
}  // namespace oarlock::cpu
