#include "core/element.h"

#include <cstring>

namespace oarlock {

Scalar load_scalar(const void* address, DType dtype) {
  if (dtype == kBool) return *static_cast<const uint8_t*>(address) != 0;  // Note [Bytes of bools]
  return visit_dtype(dtype, [&]<class T>(T value) -> Scalar {
    std::memcpy(&value, address, sizeof(T));
    if constexpr (kIsComplex<T>) {
      return convert<std::complex<double>>(value);
    } else if constexpr (std::is_integral_v<T>) {
      return value;
    } else {
      return convert<double>(value);
    }
  });
}

void store_scalar(const Scalar& value, void* address, DType dtype) {
  visit_dtype(dtype, [&]<class T>(T /*type*/) {
    *static_cast<T*>(address) =
        is_inexact(value.dtype()) ? convert<T>(value.to_complex()) : convert<T>(value.to_int());
  });
}

}  // namespace oarlock
