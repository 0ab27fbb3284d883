// "dense_conv" and its two adjoints, on cuDNN.
#include <algorithm>
#include <array>

#include "cudnn_state.h"

namespace oarlock::plugins::cuda {
namespace {

enum Pass : uint8_t { kForward, kInputGradient, kWeightGradient };

// The attributes are three of these, then the groups.
struct WindowAxis {
  int64_t input, output, kernel, stride, dilation, before;
};

// Plans live as long as the process, so their descriptors are never destroyed.
struct Plan {
  cudnnTensorDescriptor_t x = nullptr;
  cudnnTensorDescriptor_t y = nullptr;
  cudnnFilterDescriptor_t weight = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
  int algorithm = 0;
  size_t workspace_bytes = 0;
};

// cuDNN has no convolution over one axis, so a second of length 1 comes before it.
std::vector<int> padded(const OarlockTensor& x, const int64_t* values, int64_t filler) {
  std::vector<int> result(values, values + x.rank);
  if (x.rank == 3) result.insert(result.begin() + 2, static_cast<int>(filler));
  return result;
}

void describe(cudnnTensorDescriptor_t& descriptor, const OarlockTensor& x) {
  const std::vector<int> shape = padded(x, x.shape, 1);
  CUDNN(cudnnCreateTensorDescriptor, &descriptor);
  CUDNN(cudnnSetTensorNdDescriptorEx, descriptor, CUDNN_TENSOR_NHWC, cudnn_type(x.dtype),
        shape.size(), shape.data());
}

bool is_small_enough(const OarlockTensor& x) { return x.shape[0] * x.strides[0] < INT32_MAX; }

// Takes the first of cuDNN's candidates that the flags allow.
template <class Candidate, class Rank, class Measure>
bool choose(Plan& plan, int32_t dtype, const Rank& rank, const Measure& workspace_of) {
  constexpr size_t kLargestWorkspace = size_t{1} << 30;
  std::array<Candidate, 16> candidates = {};
  int count = 0;
  if (rank(candidates.size(), &count, candidates.data()) != CUDNN_STATUS_SUCCESS) return false;
  for (int i = 0; i < count; ++i) {
    const Candidate& candidate = candidates[i];
    if (candidate.status != CUDNN_STATUS_SUCCESS ||
        (is_deterministic() && candidate.determinism != CUDNN_DETERMINISTIC)) {
      continue;
    }
    // Tensor cores would round float32 to ten bits.
    CUDNN(cudnnSetConvolutionMathType, plan.convolution,
          dtype == OARLOCK_FLOAT32 ? CUDNN_FMA_MATH : candidate.mathType);
    plan.algorithm = candidate.algo;
    if (workspace_of(candidate.algo, &plan.workspace_bytes) == CUDNN_STATUS_SUCCESS &&
        plan.workspace_bytes <= kLargestWorkspace) {
      return true;
    }
  }
  return false;
}

// The three passes differ in their names, and in the order of the descriptors.
#define OARLOCK_CHOOSE(Name, Candidate, first, second, result)                                   \
  choose<Candidate>(                                                                             \
      plan, call.dtype,                                                                          \
      [&](int room, int* count, auto* found) {                                                   \
        return (is_timed ? OARLOCK_FUNCTION(kCudnn, cudnnFindConvolution##Name##Algorithm)       \
                         : OARLOCK_FUNCTION(kCudnn, cudnnGetConvolution##Name##Algorithm_v7))(   \
            handle, plan.first, plan.second, plan.convolution, plan.result, room, count, found); \
      },                                                                                         \
      [&](auto algorithm, size_t* bytes) {                                                       \
        return OARLOCK_FUNCTION(kCudnn, cudnnGetConvolution##Name##WorkspaceSize)(               \
            handle, plan.first, plan.second, plan.convolution, plan.result, algorithm, bytes);   \
      })

bool choose_algorithm(Plan& plan, cudnnHandle_t handle, const OarlockCall& call, Pass pass) {
  const bool is_timed = searches() && call.is_captured == 0;
  if (pass == kForward) return OARLOCK_CHOOSE(Forward, cudnnConvolutionFwdAlgoPerf_t, x, weight, y);
  if (pass == kInputGradient)
    return OARLOCK_CHOOSE(BackwardData, cudnnConvolutionBwdDataAlgoPerf_t, weight, y, x);
  return OARLOCK_CHOOSE(BackwardFilter, cudnnConvolutionBwdFilterAlgoPerf_t, x, y, weight);
}

std::shared_ptr<Plan> make_plan(cudnnHandle_t handle, const OarlockCall& call, Pass pass) {
  const OarlockTensor& x = pass == kInputGradient ? call.outputs[0] : call.inputs[0];
  const OarlockTensor& weight = pass == kWeightGradient ? call.outputs[0] : call.inputs[1];
  const OarlockTensor& y =
      pass == kForward ? call.outputs[0] : call.inputs[pass == kInputGradient ? 0 : 1];
  if (!is_small_enough(x) || !is_small_enough(weight) || !is_small_enough(y)) return nullptr;
  const int axes = std::max(x.rank - 2, 2);
  const auto* window = reinterpret_cast<const WindowAxis*>(call.attrs);
  std::vector<int> padding;
  std::vector<int> strides;
  std::vector<int> dilations;
  for (const WindowAxis* axis = window + 3 - axes; axis != window + 3; ++axis) {
    // cuDNN pads both ends alike.
    const int64_t room = axis->input + 2 * axis->before - (axis->kernel - 1) * axis->dilation - 1;
    if (axis->before < 0 || room < 0 || room / axis->stride + 1 != axis->output ||
        std::max({axis->before, axis->stride, axis->dilation}) > INT16_MAX) {
      return nullptr;
    }
    padding.push_back(axis->before);
    strides.push_back(axis->stride);
    dilations.push_back(axis->dilation);
  }
  auto plan = std::make_shared<Plan>();
  describe(plan->x, x);
  describe(plan->y, y);
  const std::vector<int> shape = padded(weight, weight.shape, 1);
  CUDNN(cudnnCreateFilterDescriptor, &plan->weight);
  CUDNN(cudnnSetFilterNdDescriptor, plan->weight, cudnn_type(call.dtype), CUDNN_TENSOR_NHWC,
        shape.size(), shape.data());
  CUDNN(cudnnCreateConvolutionDescriptor, &plan->convolution);
  CUDNN(cudnnSetConvolutionNdDescriptor, plan->convolution, axes, padding.data(), strides.data(),
        dilations.data(), CUDNN_CROSS_CORRELATION,
        call.dtype == OARLOCK_FLOAT64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
  CUDNN(cudnnSetConvolutionGroupCount, plan->convolution, call.attrs[3 * 6]);
  CUDNN(cudnnSetConvolutionMathType, plan->convolution,
        call.dtype >= OARLOCK_FLOAT32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH);
  return choose_algorithm(*plan, handle, call, pass) ? plan : nullptr;
}

const Plan* plan_of(Cudnn& cudnn, const OarlockCall& call, Pass pass) {
  return cudnn.plan_for<Plan>(call, pass, [&] { return make_plan(cudnn.handle, call, pass); });
}

template <Pass kPass>
int32_t has_plan(const OarlockCall* call) noexcept try {
  return plan_of(Cudnn::of(*call), *call, kPass) != nullptr;
} catch (const std::exception&) {
  return 0;  // The portable kernel takes the call.
}

template <Pass kPass>
void convolve(const OarlockCall* call) {
  Cudnn& cudnn = Cudnn::of(*call);
  const Plan& plan = *plan_of(cudnn, *call, kPass);
  static constexpr std::array<float, 2> kSingles = {0, 1};
  static constexpr std::array<double, 2> kDoubles = {0, 1};
  const auto number = [&](int i) -> const void* {
    return call->dtype == OARLOCK_FLOAT64 ? static_cast<const void*>(&kDoubles[i]) : &kSingles[i];
  };
  void* first = aligned_input(*call, call->inputs[0]);
  void* second = aligned_input(*call, call->inputs[1]);
  void* result = address_of(call->outputs[0]);
  const size_t bytes = plan.workspace_bytes;
  void* workspace = scratch_for(*call, bytes);
  if constexpr (kPass == kForward) {
    CUDNN(cudnnConvolutionForward, cudnn.handle, number(1), plan.x, first, plan.weight, second,
          plan.convolution, static_cast<cudnnConvolutionFwdAlgo_t>(plan.algorithm), workspace,
          bytes, number(0), plan.y, result);
  } else if constexpr (kPass == kInputGradient) {
    CUDNN(cudnnConvolutionBackwardData, cudnn.handle, number(1), plan.weight, second, plan.y, first,
          plan.convolution, static_cast<cudnnConvolutionBwdDataAlgo_t>(plan.algorithm), workspace,
          bytes, number(0), plan.x, result);
  } else {
    CUDNN(cudnnConvolutionBackwardFilter, cudnn.handle, number(1), plan.x, first, plan.y, second,
          plan.convolution, static_cast<cudnnConvolutionBwdFilterAlgo_t>(plan.algorithm), workspace,
          bytes, number(0), plan.weight, result);
  }
}

template <Pass kPass>
constexpr OarlockKernel kKernel{sizeof(OarlockKernel), has_plan<kPass>, guarded<convolve<kPass>>, 1,
                                1};

}  // namespace

const OarlockKernel* find_convolution(std::string_view op, int32_t dtype) {
  if (!op.starts_with("dense_conv") || dtype < OARLOCK_FLOAT16 || dtype > OARLOCK_FLOAT64 ||
      !is_installed(Library::kCudnn)) {
    return nullptr;
  }
  if (op == "dense_conv") return &kKernel<kForward>;
  return op == "dense_conv_input_grad" ? &kKernel<kInputGradient> : &kKernel<kWeightGradient>;
}

}  // namespace oarlock::plugins::cuda
