// Kernels that go along one axis in order: argmax, argmin and cumsum.
#include <algorithm>
#include <array>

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

void for_each_strip(const OpCall& call, FunctionRef<void(const Strip&)> body) {
  const Shape& shape = call.in(0).shape();
  if (call.in(0).numel() == 0) return;
  const int64_t axis = call.attrs.as<AxisAttrs>().axis;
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
      for_each_strip(call, [&](const Strip& strip) {
        find_extremes<kLargest>(call.input<T>(0) + strip.start,
                                call.output<int64_t>() + strip.reduced_start, strip);
      });
    }
  });
}

template <class T, class Total>
void cumsum_kernel(const OpCall& call) {
  for_each_strip(call, [&](const Strip& strip) {
    const T* in = call.input<T>(0) + strip.start;
    T* out = call.output<T>() + strip.start;
    std::array<Total, kStripWidth> totals;
    std::fill_n(totals.begin(), strip.width, Total{});
    for (int64_t i = 0; i < strip.length; ++i, in += strip.stride, out += strip.stride) {
      for (int64_t column = 0; column < strip.width; ++column) {
        totals[column] += static_cast<Total>(in[column]);
        out[column] = static_cast<T>(totals[column]);
      }
    }
  });
}

constexpr DTypeSet kPlainReals = kFloats | kIntegers | dtypes(kBool);
using WideComplex = std::complex<double>;

const RegisterKernels kKernels{
    {.op = "argmax", .dtypes = kPlainReals, .run = arg_extreme_kernel<true>, .widens_halves = true},
    {.op = "argmin",
     .dtypes = kPlainReals,
     .run = arg_extreme_kernel<false>,
     .widens_halves = true},
    {.op = "cumsum", .dtypes = dtypes(kInt64), .run = cumsum_kernel<int64_t, uint64_t>},
    {.op = "cumsum",
     .dtypes = dtypes(kFloat32),
     .run = cumsum_kernel<float, double>,
     .widens_halves = true},
    {.op = "cumsum", .dtypes = dtypes(kFloat64), .run = cumsum_kernel<double, double>},
    {.op = "cumsum",
     .dtypes = dtypes(kComplex64),
     .run = cumsum_kernel<std::complex<float>, WideComplex>},
    {.op = "cumsum", .dtypes = dtypes(kComplex128), .run = cumsum_kernel<WideComplex, WideComplex>},
};

}  // namespace
}  // namespace oarlock::cpu
