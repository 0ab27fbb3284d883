// Tensors from the values of a program.
#pragma once

#include <functional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// A copy of row-major host memory.
Tensor from_host(const void* data, const Shape& shape, DType dtype);

// A tensor in the caller's memory, without a copy. `strides` count elements, and are row-major if
// empty. The memory must outlive every tensor that shows it; `deleter` runs when the last goes. If
// this throws, the memory stays the caller's.
Tensor from_blob(void* data, const Shape& shape, DType dtype, const Dims& strides = {},
                 std::function<void()> deleter = {});
template <class T>
Tensor from_blob(T* data, const Shape& shape, const Dims& strides = {},
                 const std::type_identity_t<std::function<void(T*)>>& deleter = {}) {
  static_assert(!std::is_const_v<T>, "a tensor can be written to; from_host() makes a copy");
  return from_blob(static_cast<void*>(data), shape, dtype_of<T>(), strides, [data, deleter] {
    if (deleter) deleter(data);
  });
}
template <class T>
Tensor from_blob(T* data, const Shape& shape, std::invocable<T*> auto deleter) {
  return from_blob(data, shape, Dims(), std::move(deleter));
}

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
