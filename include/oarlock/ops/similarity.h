// Scores and distances of pairs of vectors.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// x . y / max(|x| |y|, epsilon) along `axis`. The operands broadcast first.
Tensor cosine_similarity(const Tensor& x, const Tensor& y, int64_t axis = 1, double epsilon = 1e-8);
// The p-norm of x - y + epsilon along the last axis.
Tensor pairwise_distance(const Tensor& x, const Tensor& y, double p = 2, double epsilon = 1e-6,
                         bool keepdim = false);
// result[n, k] = x[n] @ weight[k] @ y[n] + bias[0, k]
Tensor bilinear(const Tensor& x, const Tensor& y, const Tensor& weight, const Tensor& bias = {});

}  // namespace oarlock
