#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// exp(x) / sum(exp(x)) along `axis`, for logits of any size. -inf masks an element out.
Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

// The softmax of (x + Gumbel noise) / temperature. With `hard`, the result is one-hot at its
// maximum, but keeps its gradient.
Tensor gumbel_softmax(const Tensor& x, double temperature = 1, bool hard = false,
                      int64_t axis = -1);

}  // namespace oarlock
