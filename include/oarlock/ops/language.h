// Parts of language models, and of decoding with them.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

// silu(x) * y. Without `y`, the two are the halves of the last axis of `x`.
Tensor swiglu(const Tensor& x, const Tensor& y = {});

struct RotaryOptions {
  // Both or neither: [steps, dim], or [batch or 1, steps, 1, dim]. They get no gradient. Without
  // them, pair i turns by base^(-2i / dim) at each step.
  Tensor sin = {};
  Tensor cos = {};
  Tensor positions = {};    // [batch or 1, steps]. By default 0, 1, ...
  bool adjacent = true;     // A pair is two neighbours, or else one element from each half.
  bool time_major = false;  // The first two axes of `x` are exchanged.
  double base = 10000;
};
// Turns pairs of features of `x`, [batch, steps, heads, dim], by angles that grow with the step.
Tensor rotary_embedding(const Tensor& x, const RotaryOptions& options = {});

// A new last axis, which is 1 before each length and 0 from there on. It is as long as the greatest
// length, unless `size` is given.
Tensor sequence_mask(const Tensor& lengths, std::optional<int64_t> size = {}, DType dtype = kInt64);

// The whole sequences of a beam search, from each step's tokens and the beams that they extend.
// All are [steps, batch, beams].
Tensor gather_tree(const Tensor& ids, const Tensor& parents);

struct TopPOptions {
  Tensor threshold = {};  // For each row, the least probability that may be drawn.
  // Either replaces the generator: one for each row, or one for all.
  Tensor seeds = {};
  std::optional<int64_t> seed = {};
  bool truncated = true;  // The token that crosses `top_p` counts only up to there.
};
// A column of positions, each drawn from the likeliest of its row that together reach its `top_p`.
Tensor top_p_sampling(const Tensor& probabilities, const Tensor& top_p,
                      const TopPOptions& options = {});

}  // namespace oarlock
