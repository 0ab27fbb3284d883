// Ordering elements. NaN counts as the largest value, and equal elements keep their order.
#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock {

Tensor argsort(const Tensor& x, int64_t axis = -1, bool descending = false);
Tensor sort(const Tensor& x, int64_t axis = -1, bool descending = false);

struct Ranked {
  Tensor values;
  Tensor indices;
};
// The `k` most extreme elements, the most extreme first.
Ranked topk(const Tensor& x, int64_t k, int64_t axis = -1, bool largest = true);
// The `k`th smallest element, counted from 1.
Ranked kthvalue(const Tensor& x, int64_t k, int64_t axis = -1, bool keepdim = false);

// Where each value would go in its row of `sorted`: before its equals, or with `right` after them.
// A vector serves all rows.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, bool right = false);
// Whether each element of `x` equals some candidate.
Tensor isin(const Tensor& x, const Tensor& candidates);

struct Distinct {
  Tensor values;   // They have no gradient.
  Tensor index;    // Where each first occurs.
  Tensor inverse;  // Which of them each element is.
  Tensor counts;
};
// The distinct elements, or slices along `axis`, in ascending order. No NaN equals another.
Distinct unique(const Tensor& x, std::optional<int64_t> axis = {});
// The same, but merges only neighbours, and does not sort.
Distinct unique_consecutive(const Tensor& x, std::optional<int64_t> axis = {});

// How often each of 0, 1, ... occurs in a vector, or the sum of its weights.
Tensor bincount(const Tensor& x, const Tensor& weights = {}, int64_t minlength = 0);

}  // namespace oarlock
