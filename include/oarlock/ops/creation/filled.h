// Tensors of one value, or of none yet.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor empty(const Shape& shape, std::optional<DType> dtype = {});
Tensor zeros(const Shape& shape, std::optional<DType> dtype = {});
Tensor ones(const Shape& shape, std::optional<DType> dtype = {});
Tensor full(const Shape& shape, const Scalar& value, std::optional<DType> dtype = {});
Tensor empty_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor zeros_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor ones_like(const Tensor& x, std::optional<DType> dtype = {});
Tensor full_like(const Tensor& x, const Scalar& value, std::optional<DType> dtype = {});

}  // namespace oarlock
