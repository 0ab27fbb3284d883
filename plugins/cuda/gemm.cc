#include <cublas_v2.h>

#include <algorithm>

#include "device.h"

namespace oarlock::plugins::cuda {
namespace {

void require(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Failure(std::string(call) + ": " + OARLOCK_FUNCTION(kCublas, cublasGetStatusString)(status),
                status == CUBLAS_STATUS_ALLOC_FAILED);
}

cublasHandle_t handle_for(const OarlockCall& call) {
  Device& device = enter(call.device);
  if (!device.cublas) {
    auto made = std::make_shared<cublasHandle_t>();
    CUBLAS(cublasCreate, made.get());
    // Float32 stays float32, and so do the partial sums of 16-bit products.
    CUBLAS(cublasSetMathMode, *made, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    device.cublas = made;
  }
  cublasHandle_t handle = *static_cast<cublasHandle_t*>(device.cublas.get());
  CUBLAS(cublasSetStream, handle, static_cast<CUstream>(call.stream));
  // The host's memory, since cuBLAS's own would be shared by all streams and graphs.
  constexpr size_t kWorkspaceBytes = 8 << 20;
  CUBLAS(cublasSetWorkspace, handle, scratch_for(call, kWorkspaceBytes), kWorkspaceBytes);
  return handle;
}

// The portable kernel finishes a small product before cuBLAS has chosen one.
int32_t is_worth_a_call(const OarlockCall* call) {
  const int64_t* shape = call->outputs[0].shape;
  const int64_t terms = call->inputs[0].shape[2];
  const int64_t largest =
      std::max({shape[0], shape[1], shape[2], terms, Matrices(call->inputs[0]).lead,
                Matrices(call->inputs[1]).lead, Matrices(call->outputs[0]).lead});
  return largest <= INT32_MAX && (terms > 256 || shape[0] * shape[1] * shape[2] * terms > 1 << 24);
}

// cuBLAS is column-major, so it computes the transposed product.
template <class Scale, cudaDataType kType, cublasComputeType_t kCompute>
void gemm(const OarlockCall* call) {
  const OarlockTensor& c = call->outputs[0];
  const Matrices a(call->inputs[0]);
  const Matrices b(call->inputs[1]);
  const Scale one = 1;
  const Scale kept = call->attrs[0] != 0 ? 1 : 0;
  const auto way = [](const Matrices& x) { return x.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  // The header overloads the name for C++.
  using Function = cublasStatus_t(
      cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*, const void*,
      cudaDataType, int, long long, const void*, cudaDataType, int, long long, const void*, void*,
      cudaDataType, int, long long, int, cublasComputeType_t, cublasGemmAlgo_t);
  using Declared = decltype(static_cast<Function*>(&cublasGemmStridedBatchedEx));
  static auto* const kGemm =
      reinterpret_cast<Declared>(symbol_of(Library::kCublas, "cublasGemmStridedBatchedEx"));
  require(kGemm(handle_for(*call), way(b), way(a), c.shape[2], c.shape[1], call->inputs[0].shape[2],
                &one, address_of(call->inputs[1]), kType, b.lead, b.pitch,
                address_of(call->inputs[0]), kType, a.lead, a.pitch, &kept, address_of(c), kType,
                Matrices(c).lead, Matrices(c).pitch, c.shape[0], kCompute, CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
}

template <class Scale, cudaDataType kType, cublasComputeType_t kCompute = CUBLAS_COMPUTE_32F>
constexpr OarlockKernel kKernel{sizeof(OarlockKernel), is_worth_a_call,
                                guarded<gemm<Scale, kType, kCompute>>, 1, 1};

}  // namespace

const OarlockKernel* find_in_cublas(std::string_view op, int32_t dtype) {
  if (op != "gemm" || !is_installed(Library::kCublas)) return nullptr;
  if (dtype == OARLOCK_FLOAT16) return &kKernel<float, CUDA_R_16F>;
  if (dtype == OARLOCK_BFLOAT16) return &kKernel<float, CUDA_R_16BF>;
  if (dtype == OARLOCK_FLOAT32) return &kKernel<float, CUDA_R_32F>;
  return dtype == OARLOCK_FLOAT64 ? &kKernel<double, CUDA_R_64F, CUBLAS_COMPUTE_64F> : nullptr;
}

}  // namespace oarlock::plugins::cuda
