// Scores and distances of pairs of vectors.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// x . y / max(|x| |y|, epsilon) along `axis`. The operands broadcast first.
Tensor cosine_similarity(const Tensor& x, const Tensor& y, int64_t axis = 1, double epsilon = 1e-8);
// The p-norm of x - y + epsilon along the last axis.
Tensor pairwise_distance(const Tensor& x, const Tensor& y, double p = 2, double epsilon = 1e-6,
                         bool keepdim = false);
// The distances between the rows of a matrix, for the pairs (0, 1), (0, 2), ..., (1, 2), ...
Tensor pdist(const Tensor& x, double p = 2);
// result[n, k] = x[n] @ weight[k] @ y[n] + bias[0, k]
Tensor bilinear(const Tensor& x, const Tensor& y, const Tensor& weight, const Tensor& bias = {});

}  // namespace oarlock
