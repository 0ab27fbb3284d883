// The p-norms of the differences between rows. Where one is zero, so is its gradient.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// Whether Euclidean distances come from a matrix product, which is quicker but blurs those that are
// small beside the rows' lengths.
enum class DistanceByProduct : uint8_t { kIfLarge, kAlways, kNever };

// Rows [..., m, k] and [..., n, k] give [..., m, n]. The leading axes broadcast.
Tensor cdist(const Tensor& x, const Tensor& y, double p = 2,
             DistanceByProduct by_product = DistanceByProduct::kIfLarge);
// Between each row of a matrix and every later one, as a vector.
Tensor pdist(const Tensor& x, double p = 2);

}  // namespace oarlock
