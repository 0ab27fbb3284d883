#include "cudnn_state.h"

#include <bit>
#include <span>

namespace oarlock::plugins::cuda {

void require(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw Failure(std::string(call) + ": " + OARLOCK_FUNCTION(kCudnn, cudnnGetErrorString)(status));
}

cudnnDataType_t cudnn_type(int32_t dtype) {
  if (dtype == OARLOCK_FLOAT16) return CUDNN_DATA_HALF;
  if (dtype == OARLOCK_BFLOAT16) return CUDNN_DATA_BFLOAT16;
  return dtype == OARLOCK_FLOAT32 ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
}

Cudnn& Cudnn::of(const OarlockCall& call) {
  Device& device = enter(call.device);
  if (!device.cudnn) {
    auto made = std::make_shared<Cudnn>();
    CUDNN(cudnnCreate, &made->handle);
    device.cudnn = made;
  }
  Cudnn& state = *static_cast<Cudnn*>(device.cudnn.get());
  CUDNN(cudnnSetStream, state.handle, static_cast<CUstream>(call.stream));
  return state;
}

std::vector<int64_t> Cudnn::key_of(const OarlockCall& call, int64_t kind) {
  std::vector<int64_t> key = {kind, call.dtype, is_deterministic() ? 1 : 0, searches() ? 1 : 0};
  key.insert(key.end(), call.attrs, call.attrs + call.attr_count);
  for (const auto tensors :
       {std::span(call.inputs, call.input_count), std::span(call.outputs, call.output_count)}) {
    for (const OarlockTensor& x : tensors) {
      key.push_back(x.rank);
      for (int axis = 0; axis < x.rank; ++axis)
        key.insert(key.end(), {x.shape[axis], x.strides[axis]});
    }
  }
  return key;
}

void* aligned_input(const OarlockCall& call, const OarlockTensor& x) {
  if (x.byte_offset % 16 == 0) return address_of(x);
  int64_t span = 1;
  for (int axis = 0; axis < x.rank; ++axis) span += (x.shape[axis] - 1) * x.strides[axis];
  const int64_t bytes = span * (x.dtype == OARLOCK_FLOAT64   ? 8
                                : x.dtype == OARLOCK_FLOAT32 ? 4
                                                             : 2);
  void* copy = scratch_for(call, bytes);
  DRIVER(cuMemcpyDtoDAsync, std::bit_cast<CUdeviceptr>(copy),
         std::bit_cast<CUdeviceptr>(address_of(x)), bytes, static_cast<CUstream>(call.stream));
  return copy;
}

}  // namespace oarlock::plugins::cuda
