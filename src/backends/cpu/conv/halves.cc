// Convolution in bfloat16. Where the processor multiplies pairs (gemm/halves.h), the operands are
// read as they are; otherwise, and where Winograd's algorithm gains more, they are widened.
#include "backends/cpu/gemm/halves.h"

#include "backends/cpu/conv/conv.h"
#include "backends/cpu/elementwise/strided_copy.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// Winograd's algorithm needs enough channels to repay its transforms of x, and enough pixels to
// repay those of the filters.
bool prefers_pairs(const ConvAttrs& attrs, const Tensor& x) {
  constexpr int64_t kFewChannels = 32;
  const int64_t channels = x.shape(1);
  return multiplies_pairs() && attrs.groups == 1 &&
         (!is_3x3_of_stride_1(attrs.window) || channels <= kFewChannels ||
          x.numel() / channels <= channels);
}

// Unlike make_alias, it does not mark the storage as reinterpreted, since no op sees this tensor.
Tensor as_floats(const Tensor& x, const Geometry& geometry) {
  Tensor floats = make_meta(geometry, kFloat32);
  floats.impl().storage = x.impl().storage;
  return floats;
}

// With neighbours along `axis`, whose length is even, as pairs.
Tensor paired(const Tensor& x, int axis) {
  Shape shape = x.shape();
  Shape order = shape;
  order[axis] = 1;
  Dims strides = axis == 1 ? channels_last_strides(order) : contiguous_strides(order);
  for (int64_t& stride : strides) stride *= shape[axis];
  strides[axis] = 1;
  Tensor dense = with_layout(x, strides, kBFloat16);
  if (reinterpret_cast<uintptr_t>(host_data(dense)) % sizeof(float) != 0 ||
      dense.impl().offset % 2 != 0) {
    dense = make_alias(make_host_tensor(shape, kBFloat16), {shape, strides});
    copy_strided(dense, x);
  }
  shape[axis] /= 2;
  for (int64_t& stride : strides) stride = ceil_div(stride, 2);
  return as_floats(dense, {shape, strides, dense.impl().offset / 2});
}

// With every second image paired with the next.
Tensor paired_images(const Tensor& x) {
  const Tensor dense = with_channels_innermost(x, kBFloat16);
  const int64_t size = x.numel() / x.shape(0);
  Shape shape = x.shape();
  shape[0] = ceil_div(shape[0], 2);
  const Tensor pairs = make_host_tensor(shape, kFloat32);
  join_pairs({host_data<BFloat16>(dense), 1, size}, size, x.shape(0), host_data<uint32_t>(pairs));
  return make_alias(pairs, {shape, channels_last_strides(shape)});
}

template <bool kIsTransposed>
void correlate(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const auto& attrs = call.attrs.as<ConvAttrs>();
  const Tensor& x = call.in(0);
  const Tensor& weight = call.in(1);
  const bool has_pairs = prefers_pairs(attrs, x) && x.shape(1) % 2 == 0 && x.numel() > 0;
  const Tensor source = has_pairs ? paired(x, 1) : with_channels_innermost(x, kFloat32);
  const Tensor filters = has_pairs
                             ? paired(weight, kIsTransposed ? 0 : 1)
                             : with_layout(weight, contiguous_strides(weight.shape()), kFloat32);
  const Tensor bias =
      kIsTransposed || !call.in(2).defined() ? Tensor() : with_layout(call.in(2), {1}, kFloat32);
  const Tensor result = as_floats(call.out(), {call.out().shape(), call.out().strides()});
  const ChannelEpilogue<float> epilogue{.bias = bias.defined() ? host_data<float>(bias) : nullptr,
                                        .origin = host_data<float>(result),
                                        .narrowed = call.output<BFloat16>()};
  const ConvCall floats{source, filters, result, attrs, has_pairs};
  kIsTransposed ? convolve_transposed(floats, epilogue) : convolve(floats, epilogue);
}

void weight_gradient(const OpCall& call) {
  if (call.out().numel() == 0) return;
  const auto& attrs = call.attrs.as<ConvAttrs>();
  const bool has_pairs = prefers_pairs(attrs, call.in(0)) && call.in(0).shape(0) > 1 &&
                         call.in(0).numel() > 0 && call.in(1).numel() > 0;
  const auto operand = [&](int i) {
    return has_pairs ? paired_images(call.in(i)) : with_channels_innermost(call.in(i), kFloat32);
  };
  const Tensor sums = make_host_tensor(call.out().shape(), kFloat32);
  sum_weight_gradient<float>({operand(0), operand(1), sums, attrs, has_pairs});
  copy_strided(call.out(), sums);
}

const RegisterKernels kKernels{
    {"conv", dtypes(kBFloat16), correlate<false>, input(0) | input(1)},
    {"conv_input_grad", dtypes(kBFloat16), correlate<true>, kAllInputs},
    {"conv_weight_grad", dtypes(kBFloat16), weight_gradient, kAllInputs},
};

}  // namespace
}  // namespace oarlock::cpu
