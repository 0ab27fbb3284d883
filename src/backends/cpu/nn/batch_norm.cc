// Batch normalisation: sums over each channel, and maps with constants for each channel.
#include "op/attrs/batch_norm.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/cpu/elementwise/loop.h"
#include "backends/cpu/nn/epilogue_operands.h"
#include "backends/cpu/simd/float_kernel.h"
#include "core/parallel.h"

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
template <class T>
void batch_norm_moments(const OpCall& call) {
  const Channels channels(call.in(0));
  const Tensor arranged = channels.arrange(call.in(0));
  const T* x = host_data<T>(arranged);
  std::vector<double> centres(channels.count);
  for (int64_t c = 0; c < channels.count && channels.size() > 0; ++c) {
    centres[c] = x[channels.first_element(c)];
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

// The operands of batch_norm, and of its gradient, which has the bias last if at all.
template <class T>
class Norm {
 public:
  Norm(const OpCall& call, const T* bias)
      : channels(call.out()),
        arranged_(channels.arrange(call.in(0))),
        scales_(batch_norm_scales(call.input<T>(1), call.input<T>(4), channels.count,
                                  call.attrs.as<BatchNormAttrs>().epsilon)),
        zeros_(bias != nullptr ? 0 : channels.count) {
    map = {host_data<T>(arranged_), call.input<T>(3), scales_.data(),
           bias != nullptr ? bias : zeros_.data()};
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

    const T* x;
    const T* mean;
    const T* scale;
    const T* bias;
  };

  const Channels channels;
  Map map;

 private:
  Tensor arranged_;
  std::vector<T> scales_;
  std::vector<T> zeros_;
};

template <class T>
void batch_norm(const OpCall& call) {
  const Norm<T> norm(call, call.input<T>(2));
  norm.channels.map(call.output<T>(), norm.map);
}

// The activation's operand is computed again, which takes less time than reading it.
template <class T, Activation kActivation>
void gradients(const OpCall& call, const T* bias) {
  const auto& attrs = call.attrs.as<BatchNormAttrs>();
  const Norm<T> norm(call, bias);
  const Channels& channels = norm.channels;
  const Tensor arranged = channels.arrange(call.in(2));
  const auto g = [map = norm.map, incoming = host_data<T>(arranged)](const auto& at) HWY_ATTR {
    return activation_gradient<kActivation>(at.elements(incoming), map(at));
  };
  const std::vector<double> sums = channels.sum<T>([g, map = norm.map](const auto& at) HWY_ATTR {
    const Vec<T> gradient = g(at);
    return Terms<Vec<T>>{gradient, gradient * map.centred(at)};
  });
  std::vector<T> offsets(channels.count);
  std::vector<T> slopes(channels.count);
  for (int64_t c = 0; c < channels.count; ++c) {
    const double inverse = 1 / std::sqrt(call.input<T>(4)[c] + attrs.epsilon);
    const double weight_grad = sums[channels.count + c] * inverse;
    call.output<T>(1)[c] = static_cast<T>(weight_grad);
    call.output<T>(2)[c] = static_cast<T>(sums[c]);
    offsets[c] = static_cast<T>(sums[c] / channels.size());
    slopes[c] = static_cast<T>(weight_grad * inverse / channels.size());
  }
  channels.map(call.output<T>(), [g, map = norm.map, offset = offsets.data(), slope = slopes.data(),
                                  from_batch = attrs.from_batch != 0](const auto& at) HWY_ATTR {
    Vec<T> gradient = g(at);
    if (from_batch) {
      gradient = hn::NegMulAdd(map.centred(at), at.channels(slope), gradient - at.channels(offset));
    }
    return gradient * at.channels(map.scale);
  });
}

template <class T>
void batch_norm_grad(const OpCall& call) {
  gradients<T, Activation::kNone>(call, nullptr);
}

void fused_gradients(const OpCall& call) {
  using enum Activation;
  const Activation activation = call.attrs.as<FusedBatchNormGradAttrs>().activation;
  (activation == kRelu        ? gradients<float, kRelu>
   : activation == kHardswish ? gradients<float, kHardswish>
                              : gradients<float, kSilu>)(call, call.input<float>(5));
}

OARLOCK_DEFINE_FLOAT_KERNEL(batch_norm_moments, call.out())
OARLOCK_DEFINE_FLOAT_KERNEL(batch_norm, call.out())
OARLOCK_DEFINE_FLOAT_KERNEL(batch_norm_grad, call.out())

}  // namespace
}  // namespace oarlock::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace oarlock::cpu {
namespace {

HWY_EXPORT(batch_norm_moments_kernel);
HWY_EXPORT(batch_norm_kernel);
HWY_EXPORT(batch_norm_grad_kernel);
HWY_EXPORT(fused_gradients);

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
  parallel_for(x.numel() / channels, channels, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; row += std::ssize(rows)) {
      finish(epilogue.steps,
             {host_data<float>(x) + row * channels, channels, call.output<float>() + row * channels,
              Offsets(rows).first(std::min(std::ssize(rows), end - row)), channels, 0});
    }
  });
}

const RegisterKernels kKernels{
    with_strided(OARLOCK_FLOAT_KERNEL(batch_norm_moments), input(0)),
    with_strided(OARLOCK_FLOAT_KERNEL(batch_norm), input(0)),
    with_strided(OARLOCK_FLOAT_KERNEL(batch_norm_grad), input(0) | input(2)),
    {"fused_batch_norm", dtypes(kFloat32), fused, input(epilogue::kX) | input(epilogue::kResidual)},
    {"fused_batch_norm_grad", dtypes(kFloat32),
     [](const OpCall& call) {
       HWY_DYNAMIC_DISPATCH(fused_gradients)
       (call);
     },
     input(0) | input(2)},
};

}  // namespace
}  // namespace oarlock::cpu
#endif
