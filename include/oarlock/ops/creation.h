#pragma once

#include <optional>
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

Tensor empty(const Shape& shape, std::optional<DType> dtype = {});
Tensor zeros(const Shape& shape, std::optional<DType> dtype = {});
Tensor ones(const Shape& shape, std::optional<DType> dtype = {});
Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {});
Tensor empty_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor full_like(const Tensor& x, const Scalar& value, std::optional<DType> dtype = {});

Tensor arange(const Scalar& start, const std::optional<Scalar>& end = {}, const Scalar& step = 1,
              std::optional<DType> dtype = {});
Tensor linspace(double start, double stop, int64_t num, std::optional<DType> dtype = {});
Tensor eye(int64_t num_rows, std::optional<int64_t> num_columns = {},
           std::optional<DType> dtype = {});
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

}  // namespace oarlock
