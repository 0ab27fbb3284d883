// The kernels of the Fourier ops. A block of the batch goes through all steps while it is in the
// cache.
#include <algorithm>
#include <cstring>

#include "backends/cpu/fft/lines.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/attrs/fourier.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

constexpr int64_t kBlockBytes = 128 << 10;

// The steps for one item of the batch, which is all the axes before the transformed ones.
struct Chain {
  Chain(const OpCall& call, FourierKind kind) {
    const auto& attrs = call.attrs.as<FourierAttrs>();
    const auto given = std::span(attrs.steps).first(attrs.step_count);
    const int64_t first_axis = std::ranges::min(given, {}, &FourierStep::axis).axis;
    Shape shape = call.in(0).shape();
    items = product(shape, 0, first_axis);
    for (const auto& [axis, points, result_length] : given) {
      const bool is_first = steps.empty();
      const bool is_last = steps.size() + 1 == attrs.step_count;
      const bool is_real = kind == FourierKind::kFromReal ? is_first : is_last;
      steps.push_back({.kind = is_real ? kind : FourierKind::kComplex,
                       .outer = product(shape, first_axis, axis),
                       .inner = product(shape, axis + 1, shape.size()),
                       .input_length = shape[axis],
                       .points = points,
                       .result_length = result_length,
                       .has_real_input = is_first && !is_complex(call.in(0).dtype()),
                       .inverse = attrs.inverse != 0,
                       .scale = is_last ? attrs.scale : 1,
                       .inner_weight = is_real ? attrs.inner_weight : 1});
      shape[axis] = result_length;
      widest = std::max(widest, checked_multiply(checked_numel(shape) / items, 2));
    }
    input_size = call.in(0).numel() / items * steps[0].input_parts();
    result_size = call.out().numel() / items * steps.back().result_parts();
  }

  SmallVector<LineTransform, FourierAttrs::kMostSteps> steps;
  int64_t items;
  // The real numbers in an item: before the steps, at most after any, and after the last.
  int64_t input_size;
  int64_t widest = 0;
  int64_t result_size;
};

template <class T>
void run_chain(const Chain& chain, const T* input, T* result) {
  const int count = chain.steps.size();
  const int64_t fitting = std::max<int64_t>(1, kBlockBytes / sizeof(T) / chain.widest);
  const int64_t block = count == 1 ? chain.items : std::min(fitting, chain.items);
  const auto run_blocks = [&](int64_t begin, int64_t end) {
    const Scratch<T> between(checked_multiply((count - 1) * block, chain.widest));
    for (int64_t item = begin * block; item < end * block; item += block) {
      const T* from = input + item * chain.input_size;
      for (int i = 0; i < count; ++i) {
        LineTransform step = chain.steps[i];
        step.outer *= std::min(block, chain.items - item);
        T* to = i + 1 == count ? result + item * chain.result_size
                               : between.data() + i * block * chain.widest;
        transform_lines(step, from, to);
        from = to;
      }
    }
  };
  const int64_t blocks = ceil_div(chain.items, block);
  // With few blocks, the threads share the lines of each.
  if (blocks < available_threads()) return run_blocks(0, blocks);
  parallel_for(blocks, 2 * count * block * chain.widest, run_blocks);
}

template <FourierKind kKind>
void fourier_kernel(const OpCall& call) {
  const Tensor& result = call.out();
  const auto& attrs = call.attrs.as<FourierAttrs>();
  if (result.numel() == 0) return;
  const auto has_no_points = [](const FourierStep& step) { return step.points == 0; };
  if (call.in(0).numel() == 0 ||
      std::any_of(attrs.steps.begin(), attrs.steps.begin() + attrs.step_count, has_no_points)) {
    std::memset(host_data(result), 0, result.numel() * item_size(result.dtype()));
  } else if (call.dtype == kFloat32 || call.dtype == kComplex64) {
    run_chain(Chain(call, kKind), call.input<float>(0), call.output<float>());
  } else {
    run_chain(Chain(call, kKind), call.input<double>(0), call.output<double>());
  }
}

const RegisterKernels kKernels{
    {.op = "fft_c2c", .dtypes = kFloats | kComplexes, .run = fourier_kernel<FourierKind::kComplex>},
    {.op = "fft_r2c", .dtypes = kFloats, .run = fourier_kernel<FourierKind::kFromReal>},
    {.op = "fft_c2r", .dtypes = kFloats | kComplexes, .run = fourier_kernel<FourierKind::kToReal>},
};

}  // namespace
}  // namespace oarlock::cpu
