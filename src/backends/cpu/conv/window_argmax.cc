// The positions of the maxima of adaptive and fractional pooling.
#include <algorithm>

#include "backends/cpu/conv/images.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/window_argmax.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/conv/maxima-inl.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// The outcome of a scan in row-major order: the first of equal numbers wins, and the last NaN.
template <class T, class Position>
HWY_INLINE void challenge(T value, Position position, T& best, Position& best_position) {
  const bool is_later = position > best_position;
  const bool wins = beats(choose(is_later, value, best), choose(is_later, best, value)) == is_later;
  best = choose(wins, value, best);
  best_position = choose(wins, position, best_position);
}

// Among the columns from window[0] up to window[1] of a row of values, whose own rows begin at
// `starts`.
template <class T, class Position>
HWY_INLINE void compete(const T* values, const Position* starts, int64_t lanes,
                        const int64_t* window, T* __restrict best, Position* __restrict positions) {
  const auto position = [&](int64_t w, int64_t lane) {
    return starts[w * lanes + lane] + static_cast<Position>(w);
  };
  for (int64_t lane = 0; lane < lanes; ++lane) {
    best[lane] = values[window[0] * lanes + lane];
    positions[lane] = position(window[0], lane);
  }
  // In a long window, few columns get past this test.
  const bool skips = lanes == 1 && window[1] - window[0] > 16;
  for (int64_t w = window[0] + 1; w < window[1]; ++w) {
    while (skips && w + 1 < window[1] && values[w] < *best) ++w;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      challenge(values[w * lanes + lane], position(w, lane), best[lane], positions[lane]);
    }
  }
}

// For windows of any bounds. First each column keeps its best element over the rows of a window,
// which is vectorised in either layout. Then the columns compete.
template <class T, class Position>
void window_argmax(const OpCall& call) {
  const Images<Position> masks(call.out());
  const int64_t lanes = masks.channel_stride == 1 ? masks.channels : 1;
  const Tensor source = with_lanes(call.in(0), lanes);
  const Images<T> x(source);
  const auto* depths = call.input<int64_t>(1);
  const int64_t* rows = depths + 2 * masks.sizes[1];
  const int64_t* columns = rows + 2 * masks.sizes[2];
  const int64_t width = x.sizes[3] * lanes;
  const int64_t lines = call.out().numel() / masks.sizes[3] / lanes;
  const auto body = [&](int64_t begin, int64_t end) HWY_ATTR {
    const Scratch<T> values(width + lanes);
    const Scratch<Position> starts(width);  // The position of the winner's row.
    for (int64_t line = begin; line < end; ++line) {
      int64_t image = line;
      const int64_t* row = rows + 2 * take_coordinate(image, masks.sizes[2]);
      const int64_t* depth = depths + 2 * take_coordinate(image, masks.sizes[1]);
      T* best = values.data();
      Position* start = starts.data();
      for (int64_t d = depth[0]; d < depth[1]; ++d) {
        for (int64_t h = row[0]; h < row[1]; ++h) {
          const T* from = x.data + ((image * x.sizes[1] + d) * x.sizes[2] + h) * width;
          const auto here = static_cast<Position>((d * x.sizes[2] + h) * x.sizes[3]);
          if (d == depth[0] && h == row[0]) {
            std::copy_n(from, width, best);
            std::fill_n(start, width, here);
            continue;
          }
#pragma omp simd
          for (int64_t i = 0; i < width; ++i) {
            const bool wins = beats(from[i], best[i]);
            best[i] = choose(wins, from[i], best[i]);
            start[i] = choose(wins, here, start[i]);
          }
        }
      }
      Position* mask = masks.data + line * masks.sizes[3] * lanes;
      for (int64_t o = 0; o < masks.sizes[3]; ++o, mask += lanes) {
        const int64_t* window = columns + 2 * o;
        lanes == 1 ? compete(best, start, 1, window, best + width, mask)
                   : compete(best, start, lanes, window, best + width, mask);
      }
    }
  };
  parallel_for(lines, 4 * std::max(source.numel(), call.out().numel()) / lines, body);
}

void run_argmax(const OpCall& call) {
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    (call.out().dtype() == kInt32 ? window_argmax<T, int32_t> : window_argmax<T, int64_t>)(call);
  });
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(run_argmax);

void argmax_kernel(const OpCall& call) { HWY_DYNAMIC_DISPATCH(run_argmax)(call); }

const RegisterKernels kKernels{{"window_argmax", kFloats, argmax_kernel, input(0), true}};

}  // namespace
}  // namespace oarlock::cpu
#endif
