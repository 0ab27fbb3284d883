// What the convolution kernels compute. The gradient by the input is a correlation too, with other
// filters, so each algorithm has two entry points: for the result, and for the weight's gradient.
#pragma once

#include "backends/cpu/conv/images.h"
#include "backends/cpu/gemm/offset_gemm.h"
#include "core/packed_weights.h"

namespace oarlock::cpu {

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
  const Tensor* weight;
  WeightUse use;
  const T* data;
  Quad term_strides;  // Of the channels that are summed, then of the three axes of taps.
  int64_t output_stride;
  int64_t group_stride;
};

// The two images of a convolution. For the weight's gradient, `results` holds their gradient.
template <class T>
struct ImagePair {
  ImagePair(const Images<T>& source, const ConvAttrs& attrs, const Images<T>& results,
            bool has_pairs)
      : source(source),
        window(attrs.window),
        results(results),
        groups(attrs.groups, source.channels, results.channels),
        has_pairs(has_pairs) {}

  int64_t pixels() const { return checked_numel({results.sizes.begin(), results.sizes.end()}); }
  // The terms of one result: each summed channel, with its taps innermost.
  Quad term_sizes() const {
    return {groups.inputs, window[0].kernel, window[1].kernel, window[2].kernel};
  }
  int64_t taps() const { return window[0].kernel * window[1].kernel * window[2].kernel; }
  int64_t terms() const { return groups.inputs * taps(); }

  Images<T> source;
  Window window;
  Images<T> results;
  Groups groups;
  bool has_pairs;  // Only the direct algorithm takes them.
};

enum class FilterLayout : uint8_t { kPanels, kDepthwise, kWinograd };

template <class T>
struct Correlation : ImagePair<T> {
  // `count` elements that `pack` fills, unless they were kept from an earlier call.
  Ref<Storage> packed_filters(FilterLayout kind, int64_t count, FunctionRef<void(T*)> pack) const {
    Dims layout = {static_cast<int64_t>(kind),
                   sizeof(T),
                   reinterpret_cast<intptr_t>(filters.data),
                   filters.output_stride,
                   filters.group_stride,
                   this->groups.count,
                   this->groups.outputs};
    for (const Quad& cells : {this->term_sizes(), filters.term_strides}) {
      for (const int64_t cell : cells) layout.push_back(cell);
    }
    const int64_t bytes = checked_multiply(count, sizeof(T));
    const auto fill = [&](void* memory) { pack(static_cast<T*>(memory)); };
    if (Ref<Storage> kept = kept_packing(*filters.weight, filters.use, layout, bytes, fill)) {
      return kept;
    }
    Ref<Storage> memory = allocate_storage(bytes, Place{});
    fill(memory->handle);
    return memory;
  }

  Filters<T> filters;
  ChannelEpilogue<T> epilogue;
};

// Filters of at most this many elements stay in the second-level cache while tiles pass.
inline constexpr int64_t kCachedWeights = 80 << 10;

// Into how many parts threads cut `units` of columns; the others share the pixels. Each part reads
// all of the source, and each share of pixels all of its part's weights.
int64_t column_parts(int64_t units, int64_t pixels, double source_size, double weight_size);

// direct.cc: any convolution, as products of tiles of pixels. The correlations share a source.
template <class T>
void correlate_directly(std::span<const Correlation<T>> problems);
template <class T>
void sum_weight_gradient_directly(const ImagePair<T>& images, T* gradient);

// depthwise.cc. The source has its channels innermost.
template <class T>
void correlate_depthwise(const Correlation<T>& problem);
template <class T>
void sum_depthwise_weight_gradient(const ImagePair<T>& images, T* gradient);

// winograd/. They return false, leaving the result undefined, if it would be slower or less
// accurate than it may be.
bool correlate_by_winograd(const Correlation<float>& problem);
bool sum_weight_gradient_by_winograd(const ImagePair<float>& images, float* gradient);

}  // namespace oarlock::cpu
