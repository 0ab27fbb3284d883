// The convolution kernels that call oneDNN.
#include <algorithm>
#include <utility>

#include "backends/cpu/elementwise/strided_copy.h"
#include "backends/library.h"
#include "backends/onednn/loader.h"
#include "backends/onednn/partition.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/shape.h"
#include "op/kernel.h"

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
                input.shape(0),
                input.shape(1),
                output.shape(1),
                call.attrs.as<ConvAttrs>().groups,
                product(weight.shape(), 1, weight.ndim()),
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

// The plain kernels fall behind only where there are groups whose results fill less than half a
// vector, and then not in the weight's gradient.
template <Pass kPass>
bool expects_to_win(const OpCall& call) {
  constexpr double kLeastProducts = 1 << 19;
  constexpr int64_t kNarrow = 8;
  const Roles roles(call, kPass);
  if (roles.is_empty() || kPass == Pass::kWeightGradient) return false;
  const Convolution& problem = roles.problem;
  const int64_t pixels = roles.output.numel() / problem.output_channels;
  const int64_t weights = roles.weight.numel();
  if (static_cast<double>(pixels) * static_cast<double>(weights) < kLeastProducts) return false;
  if (problem.groups == 1 || problem.groups == problem.input_channels) return false;
  const int64_t inputs = problem.input_channels / problem.groups;
  const int64_t outputs = problem.output_channels / problem.groups;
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
  if (roles.is_empty() || !has_small_offsets(roles) || !is_quick_to_plan(roles.problem)) {
    return false;
  }
  const Partition pieces(roles.problem, available_threads());
  for (int64_t i = 0; i < pieces.size(); ++i) {
    if (plan(pieces[i].problem) < 0) return false;
  }
  return true;
}

void convolve(const Convolution& problem, const ConvolutionBuffers& buffers, const Roles& roles) {
  const Module* module = load();
  const LibraryCall inside;
  if (!module->convolve(problem, buffers)) {
    fail(ErrorKind::kExternal, {}, "oneDNN failed on x {} and weight {}", roles.input.shape(),
         roles.weight.shape());
  }
}

int64_t whole_pages(int64_t floats) {
  constexpr int64_t kPage = 4096 / sizeof(float);
  return ceil_div(floats, kPage) * kPage;
}

// Those that `piece` has of the image whose channels may be cut.
struct Channels {
  Channels(const Convolution& piece, const Convolution& whole)
      : are_inputs(piece.pass == Pass::kInputGradient),
        own(are_inputs ? piece.input_channels : piece.output_channels),
        all(are_inputs ? whole.input_channels : whole.output_channels),
        pixels(are_inputs ? input_pixels(piece) : output_pixels(piece)) {}

  int64_t floats_of_copy() const { return own == all ? 0 : whole_pages(pixels * own); }

  bool are_inputs;
  int64_t own;
  int64_t all;
  int64_t pixels;
};

// `weight` is the whole weight, or where the piece's region puts its gradient.
void run_piece(const Piece& piece, const Roles& roles, float* weight, float* scratch) {
  const Convolution& whole = roles.problem;
  const Convolution& p = piece.problem;
  const Channels channels(p, whole);
  const int64_t channel_stride =
      p.filter_stride / (channels.are_inputs ? roles.weight.shape(1) : 1);
  ConvolutionBuffers buffers{
      host_data<float>(roles.input) + piece.first_input_pixel * whole.input_channels,
      weight + piece.first_channel * channel_stride,
      host_data<float>(roles.output) + piece.first_output_pixel * whole.output_channels,
      p.has_bias ? host_data<float>(roles.bias) + piece.first_channel : nullptr,
      scratch + channels.floats_of_copy()};
  if (channels.own == channels.all) return convolve(p, buffers, roles);

  void* image = std::exchange(channels.are_inputs ? buffers.input : buffers.output, scratch);
  float* strided = static_cast<float*>(image) + piece.first_channel;
  const auto copy = [&](float* to, int64_t to_stride, const float* from, int64_t from_stride) {
    for (int64_t i = 0; i < channels.pixels; ++i) {
      std::copy_n(from + i * from_stride, channels.own, to + i * to_stride);
    }
  };
  const bool is_read = p.pass == Pass::kWeightGradient;
  if (is_read) copy(scratch, channels.own, strided, channels.all);
  convolve(p, buffers, roles);
  if (!is_read) copy(strided, channels.all, scratch, channels.own);
}

int64_t scratch_floats(const Partition& pieces, const Convolution& whole) {
  int64_t most = 0;
  for (int64_t i = 0; i < pieces.size(); ++i) {
    const Convolution piece = pieces[i].problem;
    const int64_t for_library = whole_pages(ceil_div(plan(piece), sizeof(float)));
    most = std::max(most, Channels(piece, whole).floats_of_copy() + for_library);
  }
  return most;
}

template <Pass kPass>
void run(const OpCall& call) {
  Roles roles(call, kPass);
  roles.input = cpu::with_channels_innermost(roles.input);
  roles.output = cpu::with_channels_innermost(roles.output);
  const Partition pieces(roles.problem, available_threads());
  auto* weight = host_data<float>(roles.weight);
  const int64_t size = roles.weight.numel();
  // The weight gradients of all regions but the first.
  const int64_t terms = kPass == Pass::kWeightGradient ? pieces.regions() - 1 : 0;
  const Scratch<float> gradients(terms * size);
  // One buffer for all, so that each thread finds its own stretch in its cache the next time.
  const int64_t stretch = scratch_floats(pieces, roles.problem);
  const Scratch<float> scratch(pieces.size() * stretch);
  parallel_for(pieces.size(), pieces.work_per_piece(), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Piece piece = pieces[i];
      const bool is_term = terms > 0 && piece.region > 0;
      run_piece(piece, roles, is_term ? &gradients[(piece.region - 1) * size] : weight,
                &scratch[begin * stretch]);
    }
  });
  parallel_for(size, 2 * terms, [&](int64_t begin, int64_t end) {
    for (int64_t term = 0; term < terms; ++term) {
      for (int64_t i = begin; i < end; ++i) weight[i] += gradients[term * size + i];
    }
  });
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
