// Ranges, and matrices with a diagonal pattern.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor arange(const Scalar& start, const std::optional<Scalar>& end = {}, const Scalar& step = 1,
              std::optional<DType> dtype = {});
Tensor linspace(double start, double stop, int64_t num, std::optional<DType> dtype = {});
Tensor eye(int64_t num_rows, std::optional<int64_t> num_columns = {},
           std::optional<DType> dtype = {});
Tensor tril(const Tensor& x, int64_t diagonal = 0);
Tensor triu(const Tensor& x, int64_t diagonal = 0);

}  // namespace oarlock
