// Attention in 16 bits, with no mask, as one operation of cuDNN's graph API.
#include <array>
#include <bit>

#include "cudnn_state.h"

namespace oarlock::plugins::cuda {
namespace {

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t made = nullptr;
    CUDNN(cudnnBackendCreateDescriptor, type, &made);
    held_.reset(made, OARLOCK_FUNCTION(kCudnn, cudnnBackendDestroyDescriptor));
  }

  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<T>& values) {
    CUDNN(cudnnBackendSetAttribute, get(), name, type, values.size(), values.data());
    return *this;
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part) {
    parts_.push_back(part.held_);
    parts_.insert(parts_.end(), part.parts_.begin(), part.parts_.end());
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::vector{part.get()});
  }
  Descriptor& finished() {
    CUDNN(cudnnBackendFinalize, get());
    return *this;
  }
  cudnnBackendDescriptor_t get() const { return held_.get(); }

 private:
  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> held_;
};

struct Plan {
  Descriptor execution;
  Descriptor origin;  // Keeps alive what the plan was made from.
  int64_t workspace_bytes = 0;
};

enum Id : uint8_t { kQuery = 1, kKey, kValue, kResult, kStatistics, kScale };

Descriptor tensor(Id id, int32_t dtype, const std::vector<int64_t>& shape,
                  const std::vector<int64_t>& strides) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, std::vector<int64_t>{id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, std::vector{cudnn_type(dtype)})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, shape)
      .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64,
           std::vector<int64_t>{id == kScale ? 4 : 16})
      .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, std::vector<uint8_t>{id == kScale})
      .finished();
}

// Ours are [batch, sequence, heads, dim], and cuDNN's have the heads first.
Descriptor sequences(Id id, const OarlockTensor& x) {
  const auto arranged = [](const int64_t* v) { return std::vector{v[0], v[2], v[1], v[3]}; };
  return tensor(id, x.dtype, arranged(x.shape), arranged(x.strides));
}

std::shared_ptr<Plan> make_plan(cudnnHandle_t handle, const OarlockCall& call) {
  const OarlockTensor& q = call.inputs[0];
  const int64_t heads = q.shape[2];
  const int64_t queries = q.shape[1];
  const Descriptor operation =
      Descriptor(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, sequences(kQuery, q))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, sequences(kKey, call.inputs[1]))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, sequences(kValue, call.inputs[2]))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, sequences(kResult, call.outputs[0]))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC,
               tensor(kStatistics, OARLOCK_FLOAT32, {q.shape[0], heads, queries, 1},
                      {2 * heads * queries, 2 * queries, 1, 1}))
          .set(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC,
               tensor(kScale, OARLOCK_FLOAT32, {1, 1, 1, 1}, {1, 1, 1, 1}))
          .finished();
  const Descriptor graph =
      Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
          .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
          .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
          .finished();
  const Descriptor heuristics =
      Descriptor(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
          .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
          .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, std::vector{CUDNN_HEUR_MODE_A})
          .finished();
  const Descriptor best(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  cudnnBackendDescriptor_t filled = best.get();
  int64_t count = 0;
  CUDNN(cudnnBackendGetAttribute, heuristics.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS,
        CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &filled);
  if (count == 0) return nullptr;
  auto plan = std::make_shared<Plan>(
      Plan{Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
               .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::vector{handle})
               .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, best)
               .finished(),
           heuristics});
  CUDNN(cudnnBackendGetAttribute, plan->execution.get(), CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
        CUDNN_TYPE_INT64, 1, &count, &plan->workspace_bytes);
  return plan;
}

const Plan* plan_of(Cudnn& cudnn, const OarlockCall& call) {
  return cudnn.plan_for<Plan>(call, -1, [&]() -> std::shared_ptr<Plan> {
    try {
      return make_plan(cudnn.handle, call);
    } catch (const Failure&) {
      return nullptr;  // This GPU or this cuDNN has no engine for it.
    }
  });
}

int32_t has_plan(const OarlockCall* call) noexcept try {
  // Generation brings few queries and a new length at each step, and each length needs a plan.
  if (call->inputs[3].rank >= 0 || call->attrs[1] != 0 || call->inputs[0].shape[1] < 64) return 0;
  for (int i = 0; i < 3; ++i) {
    const OarlockTensor& x = call->inputs[i];
    if (x.strides[3] != 1 || x.shape[3] % 8 != 0) return 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (x.strides[axis] <= 0 || x.strides[axis] % 8 != 0) return 0;
    }
  }
  return plan_of(Cudnn::of(*call), *call) != nullptr;
} catch (const std::exception&) {
  return 0;  // The portable kernel takes the call.
}

void attend(const OarlockCall* call) {
  Cudnn& cudnn = Cudnn::of(*call);
  const Plan& plan = *plan_of(cudnn, *call);
  const OarlockTensor& statistics = call->outputs[1];
  // cuDNN writes the logarithm of each sum, so the factor beside it is 1.
  DRIVER(cuMemsetD32Async, std::bit_cast<CUdeviceptr>(address_of(statistics)),
         std::bit_cast<uint32_t>(1.0F), statistics.shape[0] * statistics.strides[0],
         static_cast<CUstream>(call->stream));
  auto scale = static_cast<float>(std::bit_cast<double>(call->attrs[0]));
  const std::vector<void*> addresses = {aligned_input(*call, call->inputs[0]),
                                        aligned_input(*call, call->inputs[1]),
                                        aligned_input(*call, call->inputs[2]),
                                        address_of(call->outputs[0]),
                                        address_of(statistics),
                                        &scale};
  const Descriptor operands =
      Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64,
               std::vector<int64_t>{kQuery, kKey, kValue, kResult, kStatistics, kScale})
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR,
               std::vector{scratch_for(*call, plan.workspace_bytes)})
          .finished();
  CUDNN(cudnnBackendExecute, cudnn.handle, plan.execution.get(), operands.get());
}

constexpr OarlockKernel kKernel{sizeof(OarlockKernel), has_plan, guarded<attend>, 1, 1};

}  // namespace

const OarlockKernel* find_attention(std::string_view op, int32_t dtype) {
  const bool is_half = dtype == OARLOCK_FLOAT16 || dtype == OARLOCK_BFLOAT16;
  return op == "attention" && is_half && is_installed(Library::kCudnn) ? &kKernel : nullptr;
}

}  // namespace oarlock::plugins::cuda
