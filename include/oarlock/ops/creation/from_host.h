// Tensors from the values of a program.
#pragma once

#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// A copy of row-major host memory.
Tensor from_host(const void* data, const Shape& shape, DType dtype);

// A copy of `values`, as a vector or with the given shape (one size may be -1).
template <class T>
Tensor to_tensor(const std::vector<T>& values, const Shape& shape = {-1}) {
  const Tensor flat =
      from_host(values.data(), {static_cast<int64_t>(values.size())}, dtype_of<T>());
  return flat.reshape(shape).detach();
}
template <class T>
Tensor to_tensor(std::initializer_list<T> values, const Shape& shape = {-1}) {
  const Tensor flat =
      from_host(values.begin(), {static_cast<int64_t>(values.size())}, dtype_of<T>());
  return flat.reshape(shape).detach();
}

}  // namespace oarlock
