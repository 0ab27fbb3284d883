#include "backends/cpu/conv/conv.h"

#include <numeric>

#include "backends/cpu/conv/correlation.h"
#include "backends/cpu/elementwise/strided_copy.h"

namespace oarlock::cpu {
namespace {

// With its channels innermost, unless they are as few as a photograph's.
Tensor arranged(const Tensor& x, const ConvAttrs& attrs) {
  constexpr int64_t kFew = 4;
  const bool may_stay = x.strides()[1] == 1 || (x.shape(1) <= kFew && attrs.groups == 1);
  return may_stay ? x : with_channels_innermost(x);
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
void convolve_by_phases(const ImagePair<T>& images, const Tensor& weight, const ConvAttrs& attrs,
                        const ChannelEpilogue<T>& epilogue) {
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
    Correlation<T>& adjoint = problems.emplace_back(Correlation<T>{images, transposed, epilogue});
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

}  // namespace

template <class T>
void convolve(const ConvCall& call, const ChannelEpilogue<T>& epilogue) {
  const Tensor x = arranged(call.first, call.attrs);
  const Correlation<T> problem{{Images<T>(x), call.attrs, Images<T>(call.result), call.has_pairs},
                               filters_of<T>(call.second, call.attrs.groups),
                               epilogue};
  correlate<T>({&problem, 1});
}

// Where windows tile the rows, a window's results lie side by side. If there are few channels, the
// window then counts as one pixel with more of them, so that fewer lanes are idle.
template <class T>
void convolve_transposed(ConvCall call, ChannelEpilogue<T> epilogue) {
  ConvAttrs& attrs = call.attrs;
  const Tensor g = arranged(call.first, attrs);
  Images<T> results(call.result);
  const int64_t taps = attrs.window[2].kernel;
  const int64_t windows = attrs.window[2].output;
  const PanelSizes sizes = panel_sizes(sizeof(T));
  if (attrs.groups > 1 || attrs.window[2] != WindowAxis{windows * taps, windows, taps, taps} ||
      results.channels > sizes.width ||
      sizes.padded(taps * results.channels) == taps * sizes.padded(results.channels)) {
    return convolve_by_phases<T>({Images<T>(g), attrs, results, call.has_pairs}, call.second, attrs,
                                 epilogue);
  }
  Shape shape = call.second.shape();
  Dims strides = contiguous_strides(Shape(shape.begin(), shape.end() - 1));
  strides.push_back(strides[0]);
  strides[0] *= taps;
  const Tensor weight = with_layout(call.second, strides, call.second.dtype());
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
  convolve_by_phases<T>({Images<T>(g), attrs, results, call.has_pairs},
                        make_alias(weight, {shape, strides, weight.impl().offset}), attrs,
                        epilogue);
}

template <class T>
void sum_weight_gradient(const ConvCall& call) {
  T* gradient = host_data<T>(call.result);
  if (call.second.numel() == 0) return void(std::fill_n(gradient, call.result.numel(), T{0}));
  const Tensor x = arranged(call.first, call.attrs);
  const Tensor g =
      call.second.strides()[1] == 1 ? call.second : with_channels_innermost(call.second);
  const ImagePair<T> images{Images<T>(x), call.attrs, Images<T>(g), call.has_pairs};
  if (images.groups.depthwise) return sum_depthwise_weight_gradient(images, gradient);
  if constexpr (std::is_same_v<T, float>) {
    if (sum_weight_gradient_by_winograd(images, gradient)) return;
  }
  sum_weight_gradient_directly(images, gradient);
}

template void convolve(const ConvCall&, const ChannelEpilogue<float>&);
template void convolve_transposed(ConvCall, ChannelEpilogue<float>);
template void sum_weight_gradient<float>(const ConvCall&);
template void convolve(const ConvCall&, const ChannelEpilogue<double>&);
template void convolve_transposed(ConvCall, ChannelEpilogue<double>);
template void sum_weight_gradient<double>(const ConvCall&);

}  // namespace oarlock::cpu
