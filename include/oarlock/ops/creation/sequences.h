// Sequences of powers, and of coordinates.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// `base` to the powers linspace(start, stop, num).
Tensor logspace(double start, double stop, int64_t num, double base = 10,
                std::optional<DType> dtype = {});
// [2, count]: the rows and the columns of the elements that tril or triu keeps.
Tensor tril_indices(int64_t rows, std::optional<int64_t> columns = {}, int64_t offset = 0,
                    DType dtype = kInt64);
Tensor triu_indices(int64_t rows, std::optional<int64_t> columns = {}, int64_t offset = 0,
                    DType dtype = kInt64);

}  // namespace oarlock
