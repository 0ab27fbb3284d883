#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// exp(x) / sum(exp(x)) along `axis`, for logits of any size. -inf masks an element out.
Tensor softmax(const Tensor& x, int64_t axis = -1);
Tensor log_softmax(const Tensor& x, int64_t axis = -1);

}  // namespace oarlock
