// Copying bytes into a tensor of another dtype.
#include <cstring>

#include "dispatch/kernel.h"

namespace oarlock::cpu {
namespace {

void bit_cast_kernel(const OpCall& call) {
  const int64_t bytes = call.out().numel() * item_size(call.dtype);
  if (bytes > 0) std::memcpy(host_data(call.out()), host_data(call.in(0)), bytes);
}

const RegisterKernels kKernels{{.op = "bit_cast", .dtypes = kAllDTypes, .run = bit_cast_kernel}};

}  // namespace
}  // namespace oarlock::cpu
