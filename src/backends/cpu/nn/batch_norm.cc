// Batch normalisation: sums over each channel, and maps with constants for each channel.
#include "op/attrs/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/cpu/elementwise/loop.h"
#include "backends/cpu/nn/epilogue_operands.h"
#include "backends/cpu/simd/stored.h"
#include "core/work_stealing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/nn/batch_norm.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/nn/channels-inl.h"
#include "backends/cpu/simd/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace oarlock::cpu::HWY_NAMESPACE {
namespace {

// Values are centred before they are squared: first on one of themselves, which in double loses
// nothing that a float could hold, and for doubles once more, on the mean so found.
template <class S, class T = NumberOf<S>>
void batch_norm_moments(const OpCall& call) {
  const Channels channels(call.in(0));
  const Tensor arranged = channels.arrange(call.in(0));
  const S* x = host_data<S>(arranged);
  std::vector<double> centres(channels.count);
  for (int64_t c = 0; c < channels.count && channels.size() > 0; ++c) {
    centres[c] = number_at(x + channels.first_element(c));
  }
  for (int pass = 0; pass < (std::is_same_v<T, double> ? 2 : 1); ++pass) {
    const std::vector<double> sums =
        channels.sum<double>([x, centre = centres.data()](const auto& at) HWY_ATTR {
          const Vec<double> deviation = at.elements(x) - at.channels(centre);
          return Terms<Vec<double>>{deviation, deviation * deviation};
        });
    for (int64_t c = 0; c < channels.count; ++c) {
      const double shift = sums[c] / channels.size();
      const double variance = sums[channels.count + c] / channels.size() - shift * shift;
      centres[c] += shift;
      call.output<T>(0)[c] = static_cast<T>(centres[c]);
      call.output<T>(1)[c] = static_cast<T>(std::max(variance, 0.0));
    }
  }
}

// The operands of batch_norm or its gradient. The images are stored as S, and computed as T.
template <class S, class T = NumberOf<S>>
class Norm {
 public:
  Norm(const OpCall& call, const Tensor& bias)
      : channels(call.out()), arranged_(channels.arrange(call.in(0))) {
    variance = values_of(call.in(4));
    scales_ = batch_norm_scales(values_of(call.in(1)), variance, channels.count,
                                call.attrs.as<BatchNormAttrs>().epsilon);
    zeros_.resize(bias.defined() ? 0 : channels.count);
    map = {host_data<S>(arranged_), values_of(call.in(3)), scales_.data(),
           bias.defined() ? values_of(bias) : zeros_.data()};
  }

  struct Map {
    template <class At>
    HWY_INLINE Vec<T> centred(const At& at) const {
      return at.elements(x) - at.channels(mean);
    }
    template <class At>
    HWY_INLINE Vec<T> operator()(const At& at) const {
      return hn::MulAdd(centred(at), at.channels(scale), at.channels(bias));
    }

    const S* x;
    const T* mean;
    const T* scale;
    const T* bias;
  };

  const Channels channels;
  Map map;
  const T* variance;

 private:
  const T* values_of(const Tensor& per_channel) {
    if (!per_channel.defined()) return nullptr;
    widened_.push_back(with_layout(per_channel, {1}, dtype_of<T>()));
    return host_data<T>(widened_.back());
  }

  Tensors widened_;
  Tensor arranged_;
  std::vector<T> scales_;
  std::vector<T> zeros_;
};

template <class S>
void batch_norm(const OpCall& call) {
  const Norm<S> norm(call, call.in(2));
  norm.channels.map(call.output<S>(), norm.map);
}

// The activation's operand is computed again, which takes less time than reading it.
template <class S, Activation kActivation, class T = NumberOf<S>>
void gradients(const OpCall& call, const Tensor& bias) {
  const auto& attrs = call.attrs.as<BatchNormAttrs>();
  const Norm<S> norm(call, bias);
  const Channels& channels = norm.channels;
  const Tensor arranged = channels.arrange(call.in(2));
  const auto g = [map = norm.map, incoming = host_data<S>(arranged)](const auto& at) HWY_ATTR {
    return activation_gradient<kActivation>(at.elements(incoming), map(at));
  };
  const std::vector<double> sums = channels.sum<T>([g, map = norm.map](const auto& at) HWY_ATTR {
    const Vec<T> gradient = g(at);
    return Terms<Vec<T>>{gradient, gradient * map.centred(at)};
  });
  std::vector<T> offsets(channels.count);
  std::vector<T> slopes(channels.count);
  for (int64_t c = 0; c < channels.count; ++c) {
    const double inverse = 1 / std::sqrt(norm.variance[c] + attrs.epsilon);
    const double weight_grad = sums[channels.count + c] * inverse;
    call.output<T>(1)[c] = static_cast<T>(weight_grad);
    call.output<T>(2)[c] = static_cast<T>(sums[c]);
    offsets[c] = static_cast<T>(sums[c] / channels.size());
    slopes[c] = static_cast<T>(weight_grad * inverse / channels.size());
  }
  channels.map(call.output<S>(), [g, map = norm.map, offset = offsets.data(), slope = slopes.data(),
                                  from_batch = attrs.from_batch != 0](const auto& at) HWY_ATTR {
    Vec<T> gradient = g(at);
    if (from_batch) {
      gradient = hn::NegMulAdd(map.centred(at), at.channels(slope), gradient - at.channels(offset));
    }
    return gradient * at.channels(map.scale);
  });
}

template <class S>
void batch_norm_grad(const OpCall& call) {
  gradients<S, Activation::kNone>(call, {});
}

void fused_gradients(const OpCall& call) {
  using enum Activation;
  const Activation activation = call.attrs.as<FusedBatchNormGradAttrs>().activation;
  (activation == kRelu        ? gradients<float, kRelu>
   : activation == kHardswish ? gradients<float, kHardswish>
                              : gradients<float, kSilu>)(call, call.in(5));
}

template <class S>
void register_for(DType dtype) {
  // float16 is widened.
  const auto row = [&](const char* op, void (*run)(const OpCall&), ValueSet strided) {
    register_kernel({op, dtypes(dtype), run, strided, dtype == kFloat32});
  };
  row("batch_norm_moments", batch_norm_moments<S>, input(0));
  row("batch_norm", batch_norm<S>, input(0));
  row("batch_norm_grad", batch_norm_grad<S>, input(0) | input(2));
}

bool register_kernels() {
  register_for<BFloat16>(kBFloat16);
  register_for<float>(kFloat32);
  register_for<double>(kFloat64);
  register_kernel(
      {"fused_batch_norm_grad", dtypes(kFloat32), fused_gradients, input(0) | input(2)});
  return true;
}

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(register_kernels);
[[maybe_unused]] const bool kRegistered = HWY_DYNAMIC_DISPATCH(register_kernels)();

// An epilogue alone, on rows of channels.
void fused(const OpCall& call) {
  constexpr int64_t kElementsAtOnce = 2048;
  if (call.out().numel() == 0) return;
  const EpilogueOperands epilogue(call, call.attrs.as<EpilogueAttrs>());
  const Finish<float> finish = finish_for(epilogue.steps);
  const Tensor x = with_layout(call.in(epilogue::kX), call.out().strides(), kFloat32);
  const int64_t channels = x.shape(1);
  std::vector<int64_t> rows(ceil_div(kElementsAtOnce, channels));
  for (int64_t i = 0; i < std::ssize(rows); ++i) rows[i] = i * channels;
  parallel_stream(x.numel() / channels, channels, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += std::ssize(rows)) {
      finish(epilogue.steps,
             {host_data<float>(x) + row * channels, channels, call.output<float>() + row * channels,
              Offsets(rows).first(std::min(std::ssize(rows), end - row)), channels, 0});
    }
  });
}

const RegisterKernels kKernels{
    {"fused_batch_norm", dtypes(kFloat32), fused, input(epilogue::kX) | input(epilogue::kResidual)},
};

}  // namespace
}  // namespace oarlock::cpu
#endif
