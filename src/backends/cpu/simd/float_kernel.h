// For kernels that are written as `template <class T> void name(const OpCall&)` inside
// HWY_NAMESPACE, with T float or double, and that are called as their op is.
#pragma once

#include "op/kernel.h"

// After the template: the function that HWY_EXPORT(name_kernel) then names. T is the dtype of
// `tensor`, an expression in `call`.
#define OARLOCK_DEFINE_FLOAT_KERNEL(name, tensor)                                     \
  void name##_kernel(const OpCall& call) {                                            \
    (tensor).dtype() == kFloat32 ? name<float>(call) : name<double>(call); /*NOLINT*/ \
  }

// Its row for RegisterKernels. It serves 16-bit floats too.
#define OARLOCK_FLOAT_KERNEL(name)            \
  Kernel {                                    \
    .op = #name, .dtypes = kFloats,           \
    .run =                                    \
        [](const OpCall& call) {              \
          HWY_DYNAMIC_DISPATCH(name##_kernel) \
          (call);                             \
        },                                    \
    .widens_halves = true                     \
  }

namespace oarlock::cpu {

inline Kernel with_strided(Kernel kernel, ValueSet inputs) {
  kernel.strided = inputs;
  return kernel;
}

}  // namespace oarlock::cpu
