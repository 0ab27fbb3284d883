// Histograms with bins of one width.
#include <algorithm>
#include <cmath>

#include "backends/cpu/simd/stored.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

void check_range(const OpCall& call) {
  const auto* range = call.input<double>(1);
  check(std::isfinite(range[1] - range[0]), {}, "the elements span [{}, {}], which is not finite",
        range[0], range[1]);
}

// As in Paddle, the bin of a float32 is found in that precision, where 0.1 is the edge that it
// looks like.
template <class T, class Real>
void count(const OpCall& call, int64_t begin, int64_t end, double* totals) {
  const int64_t bins = call.out().numel();
  const T* x = call.input<T>(0);
  const auto* weights = call.input<double>(2);
  const auto low = static_cast<Real>(call.input<double>(1)[0]);
  const auto high = static_cast<Real>(call.input<double>(1)[1]);
  const auto scale = static_cast<Real>(bins);
  for (int64_t i = begin; i < end; ++i) {
    const auto value = static_cast<Real>(number_at(x + i));
    if (!(value >= low && value <= high)) continue;
    const Real position = (value - low) * scale / (high - low);
    // Also NaN, where rounding has left the range no width, goes to the last bin.
    const int64_t bin = position < scale ? static_cast<int64_t>(position) : bins;
    totals[std::min(bin, bins - 1)] += weights != nullptr ? weights[i] : 1;
  }
}

// The parts depend only on the sizes, so the sums are the same at any thread count.
void histogram_kernel(const OpCall& call) {
  constexpr int64_t kMostParts = 64;
  constexpr int64_t kShortestPart = 1 << 14;
  check_range(call);
  const int64_t bins = call.out().numel();
  const int64_t size = call.in(0).numel();
  const int64_t parts = std::clamp<int64_t>(size / std::max(bins, kShortestPart), 1, kMostParts);
  const int64_t length = ceil_div(size, parts);
  const auto* range = call.input<double>(1);
  const bool fits_float =
      (std::fabs(range[0]) + std::fabs(range[1])) * static_cast<double>(bins) < 1e38;
  const Scratch<double> partial(parts * bins);
  parallel_for(parts, 8 * length, [&](int64_t first, int64_t last) {
    for (int64_t part = first; part < last; ++part) {
      double* totals = partial.data() + part * bins;
      std::fill_n(totals, bins, 0);
      const int64_t end = std::min(size, (part + 1) * length);
      if (call.dtype == kFloat32 && fits_float) {
        count<float, float>(call, part * length, end, totals);
        continue;
      }
      visit_dtype(call.dtype, [&]<class T>(T /*type*/) {
        if constexpr (!kIsComplex<T>) count<T, double>(call, part * length, end, totals);
      });
    }
  });
  auto* totals = call.output<double>();
  std::copy_n(partial.data(), bins, totals);
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t bin = 0; bin < bins; ++bin) totals[bin] += partial[part * bins + bin];
  }
}

const RegisterKernels kKernels{
    {.op = "histogram",
     .dtypes = kAllDTypes & ~kComplexes,
     .run = histogram_kernel,
     .check_values = check_range,
     .checked = input(1)},
};

}  // namespace
}  // namespace oarlock::cpu
