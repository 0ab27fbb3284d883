// The kernels of convolution and its adjoints. They choose among the algorithms of correlation.h.
#include <numeric>

#include "backends/cpu/conv/correlation.h"
#include "backends/cpu/nn/epilogue_operands.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// With its channels innermost, unless they are as few as a photograph's.
Tensor arranged(const Tensor& x, const ConvAttrs& attrs) {
  constexpr int64_t kFew = 4;
  const bool may_stay = x.strides()[1] == 1 || (x.shape(1) <= kFew && attrs.groups == 1);
  return may_stay ? x : with_layout(x, channels_last_strides(x.shape()), x.dtype());
}

template <class T>
void correlate(std::span<const Correlation<T>> problems) {
  if (problems[0].groups.depthwise) {
    for (const Correlation<T>& problem : problems) correlate_depthwise(problem);
    return;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (problems.size() == 1 && correlate_by_winograd(problems[0])) return;
  }
  correlate_directly(problems);
}

template <class T>
Filters<T> filters_of(const Tensor& tensor, int64_t groups) {
  const Images<T> weight(tensor);
  const auto [filter, depth, row, column] = weight.strides;
  return {&tensor,     WeightUse::kForward,
          weight.data, {weight.channel_stride, depth, row, column},
          filter,      weight.sizes[0] / groups * filter};
}

template <class T>
void convolve(const OpCall& call, const ConvAttrs& attrs, const ChannelEpilogue<T>& epilogue) {
  const Tensor x = arranged(call.in(0), attrs);
  const Correlation<T> problem{{Images<T>(x), attrs, Images<T>(call.out())},
                               filters_of<T>(call.in(1), attrs.groups),
                               epilogue};
  correlate<T>({&problem, 1});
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
void convolve_by_phases(const Images<T>& source, const Tensor& weight, const ConvAttrs& attrs,
                        const Images<T>& results, const ChannelEpilogue<T>& epilogue) {
  constexpr size_t kMostAtOnce = 16;
  Filters<T> transposed = filters_of<T>(weight, attrs.groups);
  transposed.use = WeightUse::kTransposed;
  std::swap(transposed.term_strides[0], transposed.output_stride);
  const auto phases = [&](int i) {
    return std::min(attrs.window[i].stride, attrs.window[i].input);
  };
  const int64_t count = phases(0) * phases(1) * phases(2);
  std::vector<Correlation<T>> problems;
  for (int64_t index = 0; index < count; ++index) {
    Correlation<T>& adjoint = problems.emplace_back(
        Correlation<T>{{source, attrs, results}, transposed, epilogue});
    int64_t rest = index;
    for (int i = 0; i < kWindowAxes; ++i) {
      const int64_t remainder = take_coordinate(rest, phases(i));
      const Phase phase(attrs.window[i], remainder);
      adjoint.window[i] = phase.axis;
      adjoint.filters.data += phase.last_tap * transposed.term_strides[i + 1];
      adjoint.filters.term_strides[i + 1] *= -phase.tap_step;
      adjoint.results.data += remainder * adjoint.results.strides[i + 1];
      adjoint.results.strides[i + 1] *= phases(i);
      adjoint.results.sizes[i + 1] = phase.axis.output;
    }
    if (problems.size() == kMostAtOnce || index + 1 == count) {
      correlate<T>(problems);
      problems.clear();
    }
  }
}

// Where windows tile the rows, a window's results lie side by side. If there are few channels, the
// window then counts as one pixel with more of them, so that fewer lanes are idle.
template <class T>
void convolve_transposed(const OpCall& call, ConvAttrs attrs, ChannelEpilogue<T> epilogue) {
  const Tensor g = arranged(call.in(0), attrs);
  Images<T> results(call.out());
  const int64_t taps = attrs.window[2].kernel;
  const int64_t windows = attrs.window[2].output;
  const PanelSizes sizes = panel_sizes(sizeof(T));
  if (attrs.groups > 1 || attrs.window[2] != WindowAxis{windows * taps, windows, taps, taps} ||
      results.channels > sizes.width ||
      sizes.padded(taps * results.channels) == taps * sizes.padded(results.channels)) {
    return convolve_by_phases(Images<T>(g), call.in(1), attrs, results, epilogue);
  }
  Shape shape = call.in(1).shape();
  Dims strides = contiguous_strides(Shape(shape.begin(), shape.end() - 1));
  strides.push_back(strides[0]);
  strides[0] *= taps;
  const Tensor weight = with_layout(call.in(1), strides, call.in(1).dtype());
  shape[1] *= taps;
  shape.back() = 1;
  std::vector<T> repeated;
  repeated.reserve(4 * shape[1]);
  for (const T** values : {&epilogue.bias, &epilogue.mean, &epilogue.scale, &epilogue.offset}) {
    if (*values == nullptr) continue;
    const T* once = std::exchange(*values, repeated.data() + repeated.size());
    for (int64_t i = 0; i < shape[1]; ++i) repeated.push_back(once[i % results.channels]);
  }
  attrs.window[2] = {windows, windows};
  results.sizes[3] = windows;
  results.strides[3] = results.channels = shape[1];
  convolve_by_phases(Images<T>(g), make_alias(weight, {shape, strides, weight.impl().offset}), attrs,
                     results, epilogue);
}

template <class T>
void forward(const OpCall& call) {
  convolve<T>(call, call.attrs.as<ConvAttrs>(), {.bias = call.input<T>(2)});
}

template <class T>
void input_gradient(const OpCall& call) {
  convolve_transposed<T>(call, call.attrs.as<ConvAttrs>(), {});
}

template <class T>
void weight_gradient(const OpCall& call) {
  T* gradient = call.output<T>();
  if (call.in(1).numel() == 0) return void(std::fill_n(gradient, call.out().numel(), T{0}));
  const auto& attrs = call.attrs.as<ConvAttrs>();
  const Tensor x = arranged(call.in(0), attrs);
  const Tensor g = arranged(call.in(1), attrs);
  const ImagePair<T> images{Images<T>(x), attrs, Images<T>(g)};
  if (images.groups.depthwise) return sum_depthwise_weight_gradient(images, gradient);
  if constexpr (std::is_same_v<T, float>) {
    if (sum_weight_gradient_by_winograd(images, gradient)) return;
  }
  sum_weight_gradient_directly(images, gradient);
}

void fused(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const auto& attrs = call.attrs.as<FusedConvAttrs>();
  const EpilogueOperands epilogue(call, attrs.epilogue);
  ChannelEpilogue<float> steps = epilogue.steps;
  // A costly activation is not spent on idle lanes, but runs over the whole result afterwards.
  const bool activates_apart = steps.activation >= Activation::kSigmoid &&
                               2 * call.out().shape(1) <= panel_sizes(sizeof(float)).lanes;
  const ChannelEpilogue<float> rest{
      .activation = steps.activation, .factor = steps.factor, .shift = steps.shift};
  if (activates_apart) std::tie(steps.activation, steps.factor, steps.shift) = std::tuple(Activation::kNone, 1, 0);
  if (attrs.transposed != 0) {
    convolve_transposed(call, attrs.conv, steps);
  } else {
    convolve(call, attrs.conv, steps);
  }
  if (!activates_apart) return;
  parallel_for(call.out().numel(), 4, [&](int64_t begin, int64_t end) {
    float* results = call.output<float>() + begin;
    finish_for(rest)(rest, {results, 0, results, std::array{int64_t{0}}, end - begin, 0});
  });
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
    {"fused_conv", dtypes(kFloat32), fused,
     input(epilogue::kX) | input(epilogue::kWeight) | input(epilogue::kResidual)},
};

}  // namespace
}  // namespace oarlock::cpu
