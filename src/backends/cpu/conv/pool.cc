// Pooling and its adjoints. Each kernel finishes one row of its result at a time, in the cache, so
// threads never share an element. The innermost loops run along the channels of a channels-last
// tensor, and else along the row; the compiler vectorises them for each instruction set.
#include <algorithm>
#include <limits>
#include <vector>

#include "backends/cpu/conv/images.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/window.h"
#include "op/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/conv/pool.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/conv/maxima-inl.h"
#include "backends/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

struct Range {
  int64_t first;
  int64_t last;

  int64_t size() const { return std::max<int64_t>(last - first, 0); }
};

// The part of window `i` that is inside the input.
Range covered(const WindowAxis& axis, int64_t i) {
  const int64_t start = i * axis.stride - axis.before;
  return {std::max<int64_t>(start, 0), std::min(start + axis.kernel, axis.input)};
}

// The windows whose start lies in [low, high].
Range windows_starting(const WindowAxis& axis, int64_t low, int64_t high) {
  return {ceil_div(std::max<int64_t>(low + axis.before, 0), axis.stride),
          std::min((high + axis.before) / axis.stride + 1, axis.output)};
}

// An op's tensors, as dense [images, rows, columns, lanes]. Without channels innermost, each plane
// is an image with one lane.
class Pooling {
 public:
  explicit Pooling(const OpCall& call)
      : attrs(call.attrs.as<PoolAttrs>()),
        rows(attrs.window[1]),
        columns(attrs.window[2]),
        lanes(call.out().strides()[1] == 1 ? call.out().shape(1) : 1),
        images(call.out().shape(0) * call.out().shape(1) / lanes),
        input_width(columns.input * lanes),
        output_width(columns.output * lanes) {
    // Visits only the taps that some window has inside the input, however large the kernel.
    int64_t tap = 0;
    for (int64_t i = columns.output - 1; i >= 0; --i) {
      const int64_t start = i * columns.stride - columns.before;
      const Range inside = covered(columns, i);
      for (tap = std::max(tap, inside.first - start); tap < inside.last - start; ++tap) {
        taps_.push_back(
            {windows_starting(columns, -tap, columns.input - 1 - tap), tap - columns.before});
      }
    }
  }

  Tensor arrange(const Tensor& x) const { return with_lanes(x, lanes); }

  // Shares `count` rows of each image among the threads.
  template <class Body>
  void for_rows(int64_t count, const Body& body) const {
    parallel_for(images * count, std::max(input_width, output_width) * 4, body);
  }
  template <class Body>
  void for_each_row(int64_t count, const Body& body) const {
    for_rows(count, [&](int64_t begin, int64_t end) {
      int64_t image = begin / count;
      int64_t row = begin % count;
      for (int64_t i = begin; i < end; ++i) {
        body(image, row);
        if (++row == count) {
          row = 0;
          ++image;
        }
      }
    });
  }

  // Calls body(o, i, position) for each element i of an input row and each element o of an output
  // row whose window holds it. Each o meets its elements from left to right.
  template <class Body>
  HWY_INLINE void for_each_pair(int64_t input_row, const Body body) const {
    const int64_t stride = columns.stride;
    const int64_t count = lanes;
    for (const Tap tap : taps_) {
      const int64_t position = input_row * columns.input + tap.shift;
      if (count > 1) {
        for (int64_t o = tap.windows.first; o < tap.windows.last; ++o) {
          const int64_t i = o * stride + tap.shift;
          const auto here = static_cast<int32_t>(o * stride + position);
#pragma omp simd
          for (int64_t lane = 0; lane < count; ++lane) {
            body(o * count + lane, i * count + lane, here);
          }
        }
      } else if (stride == 1) {
        along_row(tap, std::integral_constant<int64_t, 1>(), position, body);
      } else if (stride == 2) {
        along_row(tap, std::integral_constant<int64_t, 2>(), position, body);
      } else {
        along_row(tap, stride, position, body);
      }
    }
  }

  // The reciprocals of the divisors along one axis. Paddle counts as much padding after the input
  // as there is before it.
  template <class T>
  std::vector<T> shares(const WindowAxis& axis, int64_t repeats) const {
    std::vector<T> result(axis.output * repeats);
    for (int64_t i = 0; i < axis.output; ++i) {
      const int64_t start = i * axis.stride - axis.before;
      const Range padded{start, std::min(start + axis.kernel, axis.input + axis.before)};
      const Range counted = attrs.exclusive != 0 ? covered(axis, i) : padded;
      // Negative for a window well past the input, whose mean is then 0, as in Paddle.
      const int64_t divisor = counted.last - counted.first;
      std::fill_n(&result[i * repeats], repeats, 1 / static_cast<T>(divisor));
    }
    return result;
  }

  const PoolAttrs& attrs;
  const WindowAxis rows;
  const WindowAxis columns;
  const int64_t lanes;
  const int64_t images;
  const int64_t input_width;
  const int64_t output_width;

 private:
  // Window o of `windows` has this tap at column o * stride + shift.
  struct Tap {
    Range windows;
    int64_t shift;
  };

  template <class Stride, class Body>
  static HWY_INLINE void along_row(const Tap tap, Stride stride, int64_t position,
                                   const Body body) {
    const auto count = static_cast<int32_t>(tap.windows.size());
    const int64_t o = tap.windows.first;
    const int64_t i = o * stride + tap.shift;
    const auto start = static_cast<uint32_t>(o * stride + position);
#pragma omp simd
    for (int32_t j = 0; j < count; ++j) {
      body(o + j, i + j * stride, static_cast<int32_t>(start + j * static_cast<uint32_t>(stride)));
    }
  }

  std::vector<Tap> taps_;
};

// Visits the input rows that the windows of one output row cover.
template <class T, class MakeBody>
HWY_INLINE void for_each_input_row(const Pooling& pooling, const T* x, int64_t image, int64_t row,
                                   const MakeBody& make_body) {
  const Range inside = covered(pooling.rows, row);
  for (int64_t r = inside.first; r < inside.last; ++r) {
    pooling.for_each_pair(r, make_body(x + (image * pooling.rows.input + r) * pooling.input_width));
  }
}

// Zeroes each row of the result, and visits the output rows whose windows cover it.
template <class T, class MakeBody>
void spread(const Pooling& pooling, T* result, const MakeBody& make_body) {
  const WindowAxis& rows = pooling.rows;
  pooling.for_each_row(rows.input, [&](int64_t image, int64_t row) {
    T* to = result + (image * rows.input + row) * pooling.input_width;
    std::fill_n(to, pooling.input_width, T{0});
    const Range windows = windows_starting(rows, row - rows.kernel + 1, row);
    for (int64_t r = windows.first; r < windows.last; ++r) {
      pooling.for_each_pair(row,
                            make_body(to, r, (image * rows.output + r) * pooling.output_width));
    }
  });
}

template <class T>
void max_pool(const OpCall& call, const Pooling& pooling, const T* x) {
  constexpr T kMinusInfinity = -std::numeric_limits<T>::infinity();
  constexpr T kNoValue = std::numeric_limits<T>::lowest();
  const int64_t width = pooling.output_width;
  std::vector<int32_t> first_columns(width);  // -1 for a window of padding alone.
  for (int64_t i = 0; i < pooling.columns.output; ++i) {
    const Range inside = covered(pooling.columns, i);
    std::fill_n(&first_columns[i * pooling.lanes], pooling.lanes,
                inside.size() > 0 ? static_cast<int32_t>(inside.first) : -1);
  }
  pooling.for_each_row(pooling.rows.output, [&](int64_t image, int64_t row) {
    const int64_t offset = (image * pooling.rows.output + row) * width;
    const Range inside = covered(pooling.rows, row);
    const int32_t* first = first_columns.data();
    const int32_t absent = inside.size() > 0 ? 0 : -1;
    T* best = call.output<T>() + offset;
    for (int64_t o = 0; o < width; ++o)
      best[o] = (first[o] | absent) < 0 ? kNoValue : kMinusInfinity;
    if (!call.out(1).defined()) {
      for_each_input_row(pooling, x, image, row, [=](const T* from) {
        return [=](int64_t o, int64_t i, int32_t /*position*/) {
          best[o] = choose(beats(from[i], best[o]), from[i], best[o]);
        };
      });
      return;
    }
    int32_t* mask = call.output<int32_t>(1) + offset;
    const auto top = static_cast<int32_t>(absent < 0 ? 0 : inside.first * pooling.columns.input);
    for (int64_t o = 0; o < width; ++o) mask[o] = (first[o] | absent) < 0 ? -1 : first[o] + top;
    for_each_input_row(pooling, x, image, row, [=](const T* from) {
      return [=](int64_t o, int64_t i, int32_t position) {
        const bool wins = beats(from[i], best[o]);
        best[o] = choose(wins, from[i], best[o]);
        mask[o] = choose(wins, position, mask[o]);
      };
    });
  });
}

template <class T>
void max_pool_pick(const OpCall& call, const Pooling& pooling, const T* x) {
  const Tensor masks = pooling.arrange(call.in(1));
  pooling.for_each_row(pooling.rows.output, [&](int64_t image, int64_t row) {
    const int64_t offset = (image * pooling.rows.output + row) * pooling.output_width;
    const int32_t* mask = host_data<int32_t>(masks) + offset;
    T* to = call.output<T>() + offset;
    std::fill_n(to, pooling.output_width, T{0});
    for_each_input_row(pooling, x, image, row, [=](const T* from) {
      return [=](int64_t o, int64_t i, int32_t position) {
        to[o] = choose(mask[o] == position, from[i], to[o]);
      };
    });
  });
}

// The rows of a plane are often too short for vectors, so this goes straight to each position.
template <class T>
void scatter_into_planes(const Pooling& pooling, const T* g, const int32_t* mask, T* result) {
  const int64_t inputs = pooling.rows.input * pooling.input_width;
  const int64_t outputs = pooling.rows.output * pooling.output_width;
  parallel_for(pooling.images, inputs + 4 * outputs, [=](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      T* to = result + plane * inputs;
      std::fill_n(to, inputs, T{0});
      for (int64_t o = plane * outputs; o < (plane + 1) * outputs; ++o) {
        if (mask[o] >= 0 && mask[o] < inputs) to[mask[o]] += g[o];
      }
    }
  });
}

template <class T>
void max_pool_grad(const OpCall& call, const Pooling& pooling, const T* g) {
  const Tensor masks = pooling.arrange(call.in(1));
  const int32_t* mask = host_data<int32_t>(masks);
  if (pooling.lanes == 1) return scatter_into_planes(pooling, g, mask, call.output<T>());
  spread(pooling, call.output<T>(), [=](T* to, int64_t /*row*/, int64_t offset) {
    return [=](int64_t o, int64_t i, int32_t position) {
      to[i] += choose(mask[offset + o] == position, g[offset + o], T{0});
    };
  });
}

template <class T>
void avg_pool(const OpCall& call, const Pooling& pooling, const T* x) {
  const int64_t width = pooling.output_width;
  const std::vector<double> row_shares = pooling.shares<double>(pooling.rows, 1);
  const std::vector<double> shares = pooling.shares<double>(pooling.columns, pooling.lanes);
  pooling.for_rows(pooling.rows.output, [&](int64_t begin, int64_t end) {
    const Scratch<double> scratch(width);
    double* sums = scratch.data();
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index % pooling.rows.output;
      std::fill_n(sums, width, 0.0);
      for_each_input_row(pooling, x, index / pooling.rows.output, row, [=](const T* from) {
        return [=](int64_t o, int64_t i, int32_t /*position*/) { sums[o] += from[i]; };
      });
      T* to = call.output<T>() + index * width;
      const double row_share = row_shares[row];
      for (int64_t o = 0; o < width; ++o) to[o] = static_cast<T>(sums[o] * shares[o] * row_share);
    }
  });
}

template <class T>
void avg_pool_grad(const OpCall& call, const Pooling& pooling, const T* g) {
  const std::vector<T> row_shares = pooling.shares<T>(pooling.rows, 1);
  const std::vector<T> column_shares = pooling.shares<T>(pooling.columns, pooling.lanes);
  spread(pooling, call.output<T>(), [&](T* to, int64_t row, int64_t offset) {
    return [to, from = g + offset, shares = column_shares.data(), row_share = row_shares[row]](
               int64_t o, int64_t i, int32_t /*position*/) {
      to[i] += from[o] * shares[o] * row_share;
    };
  });
}

template <auto kForFloats, auto kForDoubles>
void run(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const Pooling pooling(call);
  const Tensor source = pooling.arrange(call.in(0));
  if (source.dtype() == kFloat32) {
    kForFloats(call, pooling, host_data<float>(source));
  } else {
    kForDoubles(call, pooling, host_data<double>(source));
  }
}

void run_max(const OpCall& call) { run<max_pool<float>, max_pool<double>>(call); }
void run_max_pick(const OpCall& call) { run<max_pool_pick<float>, max_pool_pick<double>>(call); }
void run_max_grad(const OpCall& call) { run<max_pool_grad<float>, max_pool_grad<double>>(call); }
void run_avg(const OpCall& call) { run<avg_pool<float>, avg_pool<double>>(call); }
void run_avg_grad(const OpCall& call) { run<avg_pool_grad<float>, avg_pool_grad<double>>(call); }

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(run_max);
HWY_EXPORT(run_max_pick);
HWY_EXPORT(run_max_grad);
HWY_EXPORT(run_avg);
HWY_EXPORT(run_avg_grad);

Kernel pool_kernel(const char* op, void (*run)(const OpCall&)) {
  return {op, kFloats, run, kAllInputs, true};
}

const RegisterKernels kKernels{
    pool_kernel("max_pool2d",
                [](const OpCall& call) {
                  HWY_DYNAMIC_DISPATCH(run_max)
                  (call);
                }),
    pool_kernel("max_pool2d_pick",
                [](const OpCall& call) {
                  HWY_DYNAMIC_DISPATCH(run_max_pick)
                  (call);
                }),
    pool_kernel("max_pool2d_grad",
                [](const OpCall& call) {
                  HWY_DYNAMIC_DISPATCH(run_max_grad)
                  (call);
                }),
    pool_kernel("avg_pool2d",
                [](const OpCall& call) {
                  HWY_DYNAMIC_DISPATCH(run_avg)
                  (call);
                }),
    pool_kernel("avg_pool2d_grad",
                [](const OpCall& call) {
                  HWY_DYNAMIC_DISPATCH(run_avg_grad)
                  (call);
                }),
};

}  // namespace
}  // namespace oarlock::cpu
#endif
