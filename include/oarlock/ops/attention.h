#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

struct AttentionOptions {
  // Broadcasts to [batch, heads, queries, keys]. Floats are added to the scores; among bools, false
  // hides a key. A query that sees no key at all gives NaN.
  Tensor mask = {};
  double dropout_p = 0;
  bool is_causal = false;            // Query i sees keys 0 to i. It combines with a mask.
  std::optional<double> scale = {};  // By default, 1 / sqrt(dim).
};

// softmax(query key^T * scale + mask) value, for operands of shape [batch, sequence, heads, dim] or
// [sequence, heads, dim]. If `key` and `value` have fewer heads, adjacent query heads share one.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace oarlock
