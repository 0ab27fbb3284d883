// Convolution and its adjoints, each as products of staged tiles (tiles.h, offset_gemm.h).
#include <numeric>

#include "backends/cpu/conv/tiles.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// The channels, as `count` products that each turn `inputs` channels into `outputs`. A depthwise
// convolution is one product, whose columns are the groups.
struct Groups {
  Groups(int64_t groups, int64_t input_channels, int64_t output_channels)
      : depthwise(groups > 1 && input_channels == groups && output_channels == groups),
        count(depthwise ? 1 : groups),
        inputs(input_channels / groups),
        outputs(output_channels / count) {}

  bool depthwise;
  int64_t count;
  int64_t inputs;
  int64_t outputs;
};

// The weight as one pass reads it.
template <class T>
struct Filters {
  const T* data;
  Quad term_strides;  // Of the three axes of taps, then of the channels that are summed.
  int64_t output_stride;
  int64_t group_stride;
};

template <class T>
void correlate(const Images<T>& source, const Filters<T>& filters, const T* bias,
               const ConvAttrs& attrs, const Images<T>& results) {
  const Window& window = attrs.window;
  const Groups groups(attrs.groups, source.channels, results.channels);
  const Tiling<T> tiling(source, window, results, groups.inputs);
  const std::vector<int64_t> filter_terms = grid_offsets(
      {window[0].kernel, window[1].kernel, window[2].kernel, groups.inputs}, filters.term_strides);
  const int64_t packed_size =
      checked_multiply(std::ssize(filter_terms), packed_width(groups.outputs));
  const Scratch<T> packed(checked_multiply(groups.count, packed_size));
  const int64_t column_stride = groups.depthwise ? filters.group_stride : filters.output_stride;
  for (int64_t g = 0; g < groups.count; ++g) {
    pack({filters.data + g * filters.group_stride, filter_terms, groups.outputs, column_stride},
         packed.data() + g * packed_size);
  }
  parallel_for(tiling.count, tiling.work_per_tile(), [&](int64_t begin, int64_t end) {
    Tile<T> tile(tiling);
    for (int64_t i = begin; i < end; ++i) {
      tile.stage(i);
      for (int64_t g = 0; g < groups.count; ++g) {
        multiply(OffsetGemm<T>{.a = tile.staged() + g * groups.inputs,
                               .a_rows = tile.windows(),
                               .a_terms = tiling.terms,
                               .packed_b = packed.data() + g * packed_size,
                               .columns = groups.outputs,
                               .c = tile.results() + g * groups.outputs,
                               .c_rows = tile.result_pixels().data(),
                               .columnwise = groups.depthwise,
                               .bias = bias != nullptr ? bias + g * groups.outputs : nullptr});
      }
    }
  });
}

template <class T>
Filters<T> filters_of(const Tensor& tensor, int64_t groups) {
  const Images<T> weight(tensor);
  const auto [filter, depth, row, column] = weight.strides;
  return {weight.data,
          {depth, row, column, weight.channel_stride},
          filter,
          weight.sizes[0] / groups * filter};
}

template <class T>
void forward(const OpCall& call) {
  const auto& attrs = call.attrs.as<ConvAttrs>();
  correlate(Images<T>(call.in(0)), filters_of<T>(call.in(1), attrs.groups), call.input<T>(2), attrs,
            Images<T>(call.out()));
}

// The inputs at `remainder` modulo the stride meet only some of the taps. Their gradient is a
// convolution of stride 1 with those taps, reversed.
struct Phase {
  Phase(const WindowAxis& forward, int64_t remainder) {
    const int64_t common = std::gcd(forward.stride, forward.dilation);
    const auto reach = [&](int64_t tap) {
      return remainder + forward.before - tap * forward.dilation;
    };
    last_tap = forward.kernel - 1;
    while (last_tap >= 0 && reach(last_tap) % forward.stride != 0) --last_tap;
    tap_step = forward.stride / common;
    axis = {.input = forward.output,
            .output = ceil_div(forward.input - remainder, forward.stride),
            .kernel = last_tap < 0 ? 0 : last_tap / tap_step + 1,
            .dilation = forward.dilation / common,
            .before = -reach(last_tap) / forward.stride};
    last_tap = std::max<int64_t>(last_tap, 0);
  }

  WindowAxis axis;
  int64_t last_tap;
  int64_t tap_step;
};

template <class T>
void input_gradient(const OpCall& call) {
  const auto& attrs = call.attrs.as<ConvAttrs>();
  Filters<T> transposed = filters_of<T>(call.in(1), attrs.groups);
  std::swap(transposed.term_strides.back(), transposed.output_stride);
  const auto phases = [&](int i) {
    return std::min(attrs.window[i].stride, attrs.window[i].input);
  };
  for (int64_t index = 0; index < phases(0) * phases(1) * phases(2); ++index) {
    ConvAttrs adjoint = attrs;
    Filters<T> filters = transposed;
    Images<T> results(call.out());
    int64_t rest = index;
    for (int i = 0; i < kWindowAxes; ++i) {
      const int64_t remainder = rest % phases(i);
      rest /= phases(i);
      const Phase phase(attrs.window[i], remainder);
      adjoint.window[i] = phase.axis;
      filters.data += phase.last_tap * filters.term_strides[i];
      filters.term_strides[i] *= -phase.tap_step;
      results.data += remainder * results.strides[i + 1];
      results.strides[i + 1] *= phases(i);
      results.sizes[i + 1] = phase.axis.output;
    }
    correlate<T>(Images<T>(call.in(0)), filters, nullptr, adjoint, results);
  }
}

// The sum over pixels is cut into shards, each with sums of its own: one for each thread, more to
// keep long sums accurate, and fewer if the weight is large. Spare threads then share the terms.
template <class T>
class WeightGradient {
 public:
  explicit WeightGradient(const OpCall& call)
      : attrs_(call.attrs.as<ConvAttrs>()),
        groups_(attrs_.groups, call.in(0).shape(1), call.in(1).shape(1)),
        tiling_(Images<T>(call.in(0)), attrs_.window, Images<T>(call.in(1)), groups_.inputs),
        terms_(std::ssize(tiling_.terms)),
        size_(call.out().numel()),
        shards_(choose_shards()),
        sum_rows_(grid_offsets({1, 1, 1, terms_}, {0, 0, 0, groups_.outputs})),
        sums_(shards_ * size_) {}

  void compute(T* result) const {
    const int64_t parts = std::clamp<int64_t>(available_threads() / shards_, 1, terms_);
    const int64_t work = tiling_.work_per_tile() * ceil_div(tiling_.count, shards_) / parts;
    parallel_for(shards_ * parts, work, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        sum_shard(i / parts, terms_ * (i % parts) / parts, terms_ * (i % parts + 1) / parts);
      }
    });
    parallel_for(groups_.count * groups_.inputs, size_ / groups_.count / groups_.inputs * shards_,
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     merge(i / groups_.inputs, i % groups_.inputs, result);
                   }
                 });
  }

 private:
  int64_t choose_shards() const {
    constexpr int64_t kPixelsPerShard = 1 << 16;
    constexpr int64_t kMostSums = 1 << 21;
    const int64_t threads = planned_threads();
    const int64_t wanted = threads * ceil_div(tiling_.pixels, threads * kPixelsPerShard);
    return std::clamp<int64_t>(std::min(wanted, kMostSums / size_), 1, tiling_.count);
  }

  void sum_shard(int64_t shard, int64_t first_term, int64_t last_term) const {
    const Quad& most = tiling_.tile;
    const Scratch<T> packed(most[0] * most[1] * most[2] * most[3] * packed_width(groups_.outputs));
    const int64_t channel_stride = tiling_.results.channel_stride;
    const int64_t first_tile = tiling_.count * shard / shards_;
    Tile<T> tile(tiling_);
    for (int64_t i = first_tile; i < tiling_.count * (shard + 1) / shards_; ++i) {
      tile.stage(i);
      for (int64_t g = 0; g < groups_.count; ++g) {
        pack({tile.results() + g * groups_.outputs * channel_stride, tile.result_pixels(),
              groups_.outputs, channel_stride},
             packed.data());
        multiply(
            OffsetGemm<T>{.a = tile.staged() + g * groups_.inputs,
                          .a_rows = Offsets(tiling_.terms).first(last_term).subspan(first_term),
                          .a_terms = tile.windows(),
                          .packed_b = packed.data(),
                          .columns = groups_.outputs,
                          .c = sums_.data() + shard * size_ + g * terms_ * groups_.outputs,
                          .c_rows = sum_rows_.data() + first_term,
                          .columnwise = groups_.depthwise,
                          .accumulate = i > first_tile});
      }
    }
  }

  // Sums are laid out as [shard, group, tap, input, output], the result as the weight.
  void merge(int64_t group, int64_t input, T* result) const {
    const int64_t taps = terms_ / groups_.inputs;
    const int64_t outputs = groups_.outputs;
    const T* from = sums_.data() + (group * terms_ + input) * outputs;
    T* to = result + group * outputs * terms_ + input * taps;
    for (int64_t output = 0; output < outputs; ++output) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        const T* parts = from + tap * groups_.inputs * outputs + output;
        double sum = 0;
        for (int64_t shard = 0; shard < shards_; ++shard) sum += parts[shard * size_];
        to[output * terms_ + tap] = static_cast<T>(sum);
      }
    }
  }

  const ConvAttrs& attrs_;
  Groups groups_;
  Tiling<T> tiling_;
  int64_t terms_;
  int64_t size_;
  int64_t shards_;
  std::vector<int64_t> sum_rows_;
  Scratch<T> sums_;
};

template <class T>
void weight_gradient(const OpCall& call) {
  if (call.in(1).numel() == 0) {
    std::fill_n(call.output<T>(), call.out().numel(), T{0});
  } else {
    WeightGradient<T>(call).compute(call.output<T>());
  }
}

template <auto kForFloats, auto kForDoubles>
void run(const OpCall& call) {
  if (call.out().numel() == 0) return;
  (call.out().dtype() == kFloat32 ? kForFloats : kForDoubles)(call);
}

const RegisterKernels kKernels{
    {"conv", kFloats, run<forward<float>, forward<double>>, input(0) | input(1), true},
    {"conv_input_grad", kFloats, run<input_gradient<float>, input_gradient<double>>, kAllInputs,
     true},
    {"conv_weight_grad", kFloats, run<weight_gradient<float>, weight_gradient<double>>, kAllInputs,
     true},
};

}  // namespace
}  // namespace oarlock::cpu
