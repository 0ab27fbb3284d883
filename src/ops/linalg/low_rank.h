// The randomised SVD, for any matrix that can be multiplied: Halko, Martinsson and Tropp, Finding
// structure with randomness, algorithms 4.4 and 5.1.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "oarlock/ops/decompositions.h"

namespace oarlock {

struct LinearMap {
  int64_t rows;
  int64_t columns;
  DType dtype;
  std::function<Tensor(const Tensor&)> times;
  std::function<Tensor(const Tensor&)> adjoint_times;
};

// The arguments are those of svd_lowrank.
LowRank low_rank_of(const LinearMap& x, std::optional<int64_t> rank, int64_t iterations,
                    std::string_view op);

}  // namespace oarlock
