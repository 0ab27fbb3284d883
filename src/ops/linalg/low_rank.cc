#include "ops/linalg/low_rank.h"

#include <algorithm>

#include "oarlock/ops/random.h"
#include "ops/linalg/matrices.h"

namespace oarlock {

LowRank low_rank_of(const LinearMap& x, std::optional<int64_t> rank, int64_t iterations,
                    std::string_view op) {
  const int64_t most = std::min(x.rows, x.columns);
  const int64_t kept = rank.value_or(std::min<int64_t>(6, most));
  check(kept >= 0 && kept <= most, op, "q={} is outside [0, {}]", kept, most);
  // A few steps are usual, and each adds to the backward graph.
  constexpr int64_t kMostIterations = 1000;
  check(iterations >= 0 && iterations <= kMostIterations, op, "niter={} is outside [0, {}]",
        iterations, kMostIterations);
  // The basis is made orthonormal after each product, or its columns would all turn to the first.
  Tensor basis = qr(x.times(randn({x.columns, kept}, x.dtype))).q;
  for (int64_t i = 0; i < iterations; ++i) basis = qr(x.times(qr(x.adjoint_times(basis)).q)).q;
  const auto [u, s, vh] = svd(adjoint(x.adjoint_times(basis)));
  return {matmul(basis, u), s, adjoint(vh)};
}

}  // namespace oarlock
