// Element-wise kernels are loops over contiguous arrays of one compute type. One driver feeds them
// tile by tile, and deals with strides, broadcasting and other dtypes on the way in and out.
#pragma once

#include <array>
#include <cstdint>

#include "op/kernel.h"

namespace oarlock::cpu {

struct Loop {
  // `out` may be one of the inputs.
  void (*run)(void* out, const void* const* in, int64_t count);
  DType result;
  std::array<DType, 3> operands;
  int cost = 1;  // Work per element, as parallel_for counts it.
};

// x * y + z, rounded after each. Null but for float32 and float64.
const Loop* multiply_then_add(DType dtype);

void run_elementwise(const OpCall& call, const Loop& loop);

template <const Loop& loop>
void run_loop(const OpCall& call) {
  run_elementwise(call, loop);
}

// The dtypes that are computed as T.
template <class T>
constexpr DTypeSet computed_as() {
  if constexpr (std::is_same_v<T, float>) return kHalves | dtypes(kFloat32);
  if constexpr (std::is_same_v<T, int32_t>) return dtypes(kUInt8, kInt8, kInt16, kInt32);
  return dtypes(dtype_of<T>());
}

template <const Loop& loop>
void register_loop(const char* op, DTypeSet dtypes) {
  register_kernel(
      {.op = op, .dtypes = dtypes, .run = run_loop<loop>, .strided = kAllInputs, .loop = &loop});
}

}  // namespace oarlock::cpu
