#pragma once

#include <cmath>
#include <vector>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/cpu/gemm/epilogue.h"
#include "op/op.h"

namespace oarlock::cpu {

// What batch norm multiplies each channel by. `weight` may be null.
template <class T>
std::vector<T> batch_norm_scales(const T* weight, const T* variance, int64_t count,
                                 double epsilon) {
  std::vector<T> scales(count);
  for (int64_t c = 0; c < count; ++c)
    scales[c] = 1 / std::sqrt(variance[c] + static_cast<T>(epsilon));
  for (int64_t c = 0; c < count && weight != nullptr; ++c) scales[c] *= weight[c];
  return scales;
}

// The epilogue of a call whose operands are those of op/attrs/epilogue.h, and what that points to.
class EpilogueOperands {
 public:
  EpilogueOperands(const OpCall& call, const EpilogueAttrs& attrs) {
    using namespace epilogue;
    const auto number = [&](int i) { return call.in(i).defined() ? *call.input<float>(i) : 0; };
    steps = {.bias = call.input<float>(kBias),
             .origin = call.output<float>(),
             .activation = attrs.activation,
             .first_number = number(kFirstNumber),
             .second_number = number(kSecondNumber),
             .factor = static_cast<float>(attrs.factor),
             .shift = static_cast<float>(attrs.shift)};
    if (call.in(kMean).defined()) {
      const int64_t channels = call.in(kMean).numel();
      scales_ = batch_norm_scales(call.input<float>(kNormWeight), call.input<float>(kVariance),
                                  channels, attrs.epsilon);
      if (!call.in(kNormBias).defined()) zeros_.resize(channels);
      steps.mean = call.input<float>(kMean);
      steps.scale = scales_.data();
      steps.offset = zeros_.empty() ? call.input<float>(kNormBias) : zeros_.data();
    }
    if (call.in(kResidual).defined()) {
      residual_ = with_layout(call.in(kResidual), call.out().strides(), kFloat32);
      steps.residual = host_data<float>(residual_);
    }
  }

  ChannelEpilogue<float> steps;

 private:
  std::vector<float> scales_;
  std::vector<float> zeros_;
  Tensor residual_;
};

}  // namespace oarlock::cpu
