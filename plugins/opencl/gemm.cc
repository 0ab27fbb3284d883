#include <clblast_c.h>

#include <string_view>

#include "opencl.h"

namespace oarlock::plugins::opencl {
namespace {

// CLBlast takes seconds to compile its kernels, and several launches for each product.
int32_t is_large(const OarlockCall* call) {
  const int64_t* shape = call->outputs[0].shape;
  return shape[1] * shape[2] >= (int64_t{1} << 26) / call->inputs[0].shape[2] &&
         shape[0] * shape[1] * shape[2] < INT32_MAX;
}

template <class T, auto kGemm>
void gemm(const OarlockCall* call) {
  const OarlockTensor& a = call->inputs[0];
  const OarlockTensor& b = call->inputs[1];
  const OarlockTensor& c = call->outputs[0];
  const auto way = [](const OarlockTensor& x) {
    return Matrices(x).is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
  };
  const auto memory = [](const OarlockTensor& x) { return static_cast<cl_mem>(x.memory); };
  cl_command_queue queue = queue_of(call->stream);
  for (int64_t i = 0; i < c.shape[0]; ++i) {
    const auto offset = [&](const OarlockTensor& x) {
      return x.byte_offset / sizeof(T) + i * x.strides[0];
    };
    require(
        kGemm(CLBlastLayoutRowMajor, way(a), way(b), c.shape[1], c.shape[2], a.shape[2], 1,
              memory(a), offset(a), Matrices(a).lead, memory(b), offset(b), Matrices(b).lead,
              call->attrs[0] != 0 ? 1 : 0, memory(c), offset(c), Matrices(c).lead, &queue, nullptr),
        "CLBlast's gemm");
  }
}

constexpr OarlockKernel kSingle{sizeof(OarlockKernel), is_large, guarded<gemm<float, CLBlastSgemm>>,
                                1};
constexpr OarlockKernel kDouble{sizeof(OarlockKernel), is_large,
                                guarded<gemm<double, CLBlastDgemm>>, 1};

}  // namespace

const OarlockKernel* find_kernel(void* /*device*/, const char* op, int32_t schema_version,
                                 int32_t dtype) {
  if (std::string_view(op) != "gemm" || schema_version != 1) return nullptr;
  return dtype == OARLOCK_FLOAT32 ? &kSingle : dtype == OARLOCK_FLOAT64 ? &kDouble : nullptr;
}

}  // namespace oarlock::plugins::opencl
