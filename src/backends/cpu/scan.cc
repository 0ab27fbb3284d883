// Kernels that go along one axis in order: argmax, argmin, running totals and recurrences.
#include <algorithm>
#include <array>
#include <functional>

#include "core/element.h"
#include "core/parallel.h"
#include "dispatch/attrs/reduction.h"
#include "dispatch/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kStripWidth = 64;

// Neighbouring lines along the axis, which are walked together.
struct Strip {
  int64_t start;          // Of the first line, in the input.
  int64_t reduced_start;  // The same in a tensor without the axis.
  int64_t width;
  int64_t length;
  int64_t stride;
};

void for_each_strip(const OpCall& call, int64_t axis, FunctionRef<void(const Strip&)> body) {
  const Shape& shape = call.in(0).shape();
  if (call.in(0).numel() == 0) return;
  const int64_t length = shape[axis];
  const int64_t inner = product(shape, axis + 1, shape.size());
  const int64_t strips = ceil_div(inner, kStripWidth);
  const int64_t work = 4 * length * std::min(inner, kStripWidth);
  parallel_for(product(shape, 0, axis) * strips, work, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t outer = task / strips;
      const int64_t column = task % strips * kStripWidth;
      body({outer * length * inner + column, outer * inner + column,
            std::min(kStripWidth, inner - column), length, inner});
    }
  });
}

// The first extreme element, or the first NaN.
template <bool kLargest, class T>
void find_extremes(const T* in, int64_t* out, const Strip& strip) {
  for (int64_t column = 0; column < strip.width; ++column) {
    T best = in[column];
    int64_t position = 0;
    for (int64_t i = 1; i < strip.length && !std::isnan(best); ++i) {
      const T value = in[i * strip.stride + column];
      if (!(kLargest ? value <= best : value >= best)) {
        best = value;
        position = i;
      }
    }
    out[column] = position;
  }
}

template <bool kLargest>
void arg_extreme_kernel(const OpCall& call) {
  visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
    if constexpr (std::is_arithmetic_v<T>) {
      for_each_strip(call, call.attrs.as<AxisAttrs>().axis, [&](const Strip& strip) {
        find_extremes<kLargest>(call.input<T>(0) + strip.start,
                                call.output<int64_t>() + strip.reduced_start, strip);
      });
    }
  });
}

template <class Combine, class T, class Total>
void accumulate(const OpCall& call) {
  for_each_strip(call, call.attrs.as<AxisAttrs>().axis, [&](const Strip& strip) {
    const T* in = call.input<T>(0) + strip.start;
    T* out = call.output<T>() + strip.start;
    std::array<Total, kStripWidth> totals;
    std::copy_n(in, strip.width, totals.begin());
    std::copy_n(in, strip.width, out);
    for (int64_t i = 1; i < strip.length; ++i) {
      in += strip.stride;
      out += strip.stride;
      for (int64_t column = 0; column < strip.width; ++column) {
        totals[column] = Combine{}(totals[column], static_cast<Total>(in[column]));
        out[column] = static_cast<T>(totals[column]);
      }
    }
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
  const auto& attrs = call.attrs.as<RecurrenceAttrs>();
  const bool reverse = attrs.reverse != 0;
  for_each_strip(call, attrs.axis, [&](const Strip& strip) {
    const T* terms = call.input<T>(0) + strip.start;
    T* out = call.output<T>() + strip.start;
    // Every earlier line of links is one shorter.
    const int64_t first_link = strip.start - strip.reduced_start / strip.stride * strip.stride;
    const T* links = call.input<T>(1);
    const int64_t step = reverse ? -strip.stride : strip.stride;
    int64_t from = reverse ? (strip.length - 1) * strip.stride : 0;
    std::copy_n(terms + from, strip.width, out + from);
    for (int64_t i = 1; i < strip.length; ++i, from += step) {
      const int64_t to = from + step;
      const T* link = links + first_link + std::min(from, to);
      for (int64_t column = 0; column < strip.width; ++column) {
        out[to + column] = terms[to + column] + link[column] * out[from + column];
      }
    }
  });
}

constexpr DTypeSet kPlainReals = kFloats | kIntegers | dtypes(kBool);
constexpr DTypeSet kTotals = kFloats | kComplexes | dtypes(kInt64);

const RegisterKernels kKernels{
    {.op = "argmax", .dtypes = kPlainReals, .run = arg_extreme_kernel<true>, .widens_halves = true},
    {.op = "argmin",
     .dtypes = kPlainReals,
     .run = arg_extreme_kernel<false>,
     .widens_halves = true},
    {.op = "cumsum",
     .dtypes = kTotals,
     .run = running_total_kernel<std::plus<>>,
     .widens_halves = true},
    {.op = "cumprod",
     .dtypes = kTotals,
     .run = running_total_kernel<std::multiplies<>>,
     .widens_halves = true},
    {.op = "recurrence", .dtypes = dtypes(kFloat64), .run = recurrence_kernel<double>},
    {.op = "recurrence", .dtypes = dtypes(kComplex128), .run = recurrence_kernel<WideComplex>},
};

}  // namespace
}  // namespace oarlock::cpu
