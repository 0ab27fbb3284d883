// The convolution kernels that call oneDNN.
#include <algorithm>

#include "backends/cpu/strided_copy.h"
#include "backends/library.h"
#include "backends/onednn/loader.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "dispatch/kernel.h"

namespace oarlock::onednn {
namespace {

// A call's tensors by their role in the forward pass; the result stands in for one of them.
struct Roles {
  Roles(const OpCall& call, Pass pass)
      : input(pass == Pass::kInputGradient ? call.out() : call.in(0)),
        weight(pass == Pass::kWeightGradient ? call.out() : call.in(1)),
        output(pass == Pass::kForward ? call.out() : call.in(pass == Pass::kInputGradient ? 0 : 1)),
        bias(pass == Pass::kForward ? call.in(2) : Tensor()),
        problem{pass,
                bias.defined(),
                available_threads(),
                input.shape(0),
                input.shape(1),
                output.shape(1),
                call.attrs.as<ConvAttrs>().groups,
                call.attrs.as<ConvAttrs>().window} {}

  bool is_empty() const { return input.numel() == 0 || output.numel() == 0; }

  Tensor input;
  Tensor weight;
  Tensor output;
  Tensor bias;
  Convolution problem;
};

// oneDNN keeps sizes and offsets in 32 bits. Past them it crashes, or gives wrong gradients.
bool has_small_offsets(const Roles& roles) {
  constexpr int64_t kMostElements = INT32_MAX / sizeof(float);
  constexpr int64_t kLongestStep = 64;
  return std::max({roles.input.numel(), roles.weight.numel(), roles.output.numel()}) <=
             kMostElements &&
         std::ranges::all_of(roles.problem.window, [](const WindowAxis& axis) {
           return std::max(axis.stride, axis.dilation) <= kLongestStep;
         });
}

bool is_quick_to_plan(const Convolution& problem) {
  constexpr int64_t kLongestRow = 1024;
  constexpr int64_t kMostPadding = 4096;
  // oneDNN's time to make a plan grows with the length of a row, to seconds for long sequences.
  if (problem.window.back().output > kLongestRow) return false;
  // It also grows with the padding, to minutes.
  return std::ranges::all_of(problem.window, [](const WindowAxis& axis) {
    return axis.span(axis.output) - axis.input <= kMostPadding;
  });
}

// The plain kernels match oneDNN on the layers between two extremes, and start much sooner. They
// fall behind when packing the weight outgrows the cache, and when a group's results fill less
// than half a vector.
template <Pass kPass>
bool expects_to_win(const OpCall& call) {
  constexpr double kLeastProducts = 1 << 19;
  constexpr int64_t kLargeWeight = 1 << 18;
  constexpr int64_t kNarrow = 8;
  const Roles roles(call, kPass);
  if (roles.is_empty()) return false;
  const Convolution& problem = roles.problem;
  const int64_t pixels = roles.output.numel() / problem.output_channels;
  const int64_t weights = roles.weight.numel();
  if (static_cast<double>(pixels) * static_cast<double>(weights) < kLeastProducts) return false;
  if (weights >= kLargeWeight) return true;
  const int64_t inputs = problem.input_channels / problem.groups;
  const int64_t outputs = problem.output_channels / problem.groups;
  // With one input for each group, oneDNN's weight gradient can be many times slower.
  if (problem.pass == Pass::kWeightGradient && inputs == 1) return false;
  return (problem.pass == Pass::kInputGradient ? inputs : outputs) < kNarrow;
}

// The bytes of scratch memory that the pass needs; negative if oneDNN cannot run it.
int64_t plan(const Convolution& problem) {
  const Module* module = load();
  if (module == nullptr) return -1;
  const LibraryCall inside;
  return module->plan_convolution(problem);
}

template <Pass kPass>
bool accepts(const OpCall& call) {
  const Roles roles(call, kPass);
  return !roles.is_empty() && has_small_offsets(roles) && is_quick_to_plan(roles.problem) &&
         plan(roles.problem) >= 0;
}

Tensor channels_last(const Tensor& x) {
  return cpu::with_layout(x, channels_last_strides(x.shape()), x.dtype());
}

template <Pass kPass>
void run(const OpCall& call) {
  const Roles roles(call, kPass);
  const Tensor input = channels_last(roles.input);
  const Tensor output = channels_last(roles.output);
  const Scratch<char> scratch(std::max<int64_t>(plan(roles.problem), 1));
  const ConvolutionBuffers buffers{host_data(input), host_data(roles.weight), host_data(output),
                                   roles.bias.defined() ? host_data(roles.bias) : nullptr,
                                   scratch.data()};
  const Module* module = load();
  const LibraryCall inside;
  if (!module->convolve(roles.problem, buffers)) {
    fail(ErrorKind::kExternal, {}, "oneDNN failed on x {} and weight {}", roles.input.shape(),
         roles.weight.shape());
  }
}

template <Pass kPass>
Kernel kernel(const char* op, ValueSet images) {
  return {op,   dtypes(kFloat32), run<kPass>,     images,
          true, Library::kOneDnn, accepts<kPass>, expects_to_win<kPass>};
}

const RegisterKernels kKernels{
    kernel<Pass::kForward>("conv", input(0)),
    kernel<Pass::kInputGradient>("conv_input_grad", input(0)),
    kernel<Pass::kWeightGradient>("conv_weight_grad", input(0) | input(1)),
};

}  // namespace
}  // namespace oarlock::onednn
