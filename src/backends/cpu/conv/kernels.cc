// The kernels of convolution and its adjoints, alone and with an epilogue.
#include <array>
#include <tuple>

#include "backends/cpu/conv/conv.h"
#include "backends/cpu/gemm/offset_gemm.h"
#include "backends/cpu/nn/epilogue_operands.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

ConvCall operands_of(const OpCall& call) {
  return {call.in(0), call.in(1), call.out(), call.attrs.as<ConvAttrs>()};
}

template <class T>
void forward(const OpCall& call) {
  convolve<T>(operands_of(call), {.bias = call.input<T>(2)});
}

template <class T>
void input_gradient(const OpCall& call) {
  convolve_transposed<T>(operands_of(call), {});
}

template <class T>
void weight_gradient(const OpCall& call) {
  sum_weight_gradient<T>(operands_of(call));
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
  if (activates_apart)
    std::tie(steps.activation, steps.factor, steps.shift) = std::tuple(Activation::kNone, 1, 0);
  const ConvCall conv = operands_of(call);
  if (attrs.transposed != 0) {
    convolve_transposed(conv, steps);
  } else {
    convolve(conv, steps);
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

bool is_not_bfloat16(const OpCall& call) { return call.dtype != kBFloat16; }

// Of the 16-bit floats, it takes only float16, since halves.cc has kernels for the other.
Kernel widening(const char* op, void (*run)(const OpCall&), ValueSet strided) {
  return {op, kFloats, run, strided, true, Library::kPlain, is_not_bfloat16};
}

const RegisterKernels kKernels{
    widening("conv", run<forward<float>, forward<double>>, input(0) | input(1)),
    widening("conv_input_grad", run<input_gradient<float>, input_gradient<double>>, kAllInputs),
    widening("conv_weight_grad", run<weight_gradient<float>, weight_gradient<double>>, kAllInputs),
    {"fused_conv", dtypes(kFloat32), fused,
     input(epilogue::kX) | input(epilogue::kWeight) | input(epilogue::kResidual)},
};

}  // namespace
}  // namespace oarlock::cpu
