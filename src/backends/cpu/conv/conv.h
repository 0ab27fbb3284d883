// Convolution and its adjoints on host tensors of any strides. They choose among the algorithms of
// correlation.h. Results have their channels innermost, and are not empty.
#pragma once

#include "backends/cpu/gemm/epilogue.h"
#include "oarlock/tensor.h"

namespace oarlock::cpu {

struct ConvCall {
  const Tensor& first;
  const Tensor& second;
  const Tensor& result;
  ConvAttrs attrs;
  bool has_pairs = false;  // Each float of both operands is two terms in bfloat16 (gemm/halves.h).
};

// Of x and the weight.
template <class T>
void convolve(const ConvCall& call, const ChannelEpilogue<T>& epilogue);
// Of the result's gradient and the weight.
template <class T>
void convolve_transposed(ConvCall call, ChannelEpilogue<T> epilogue);
// Of x and the result's gradient. Its own result is contiguous.
template <class T>
void sum_weight_gradient(const ConvCall& call);

}  // namespace oarlock::cpu
