// Medians, quantiles and modes. An empty list of axes means all of them.
#pragma once

#include <vector>

#include "oarlock/ops/sorting.h"
#include "oarlock/tensor.h"

namespace oarlock {

// A NaN among the elements gives NaN, except in the functions named after it, which skip it. No
// elements give NaN too.

// Of an even count, the mean of the two middle elements. It is float64 if `x` is, and else float32.
// Elements that equal a middle one share its gradient.
Tensor median(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// As in Paddle, it has the dtype of `x`.
Tensor nanmedian(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
// The lower of the two middle elements, which gets all of the gradient, and its position.
Ranked lower_median(const Tensor& x, int64_t axis, bool keepdim = false);
// The position is -1 if there is no number.
Ranked lower_nanmedian(const Tensor& x, int64_t axis, bool keepdim = false);

// What a quantile between two elements is.
enum class Interpolation : uint8_t { kLinear, kLower, kHigher, kNearest, kMidpoint };

// Each of `q` is in [0, 1]. If there are several, they make the first axis of the result. Integers
// give float32 if the interpolation blends two elements.
Tensor quantile(const Tensor& x, const std::vector<double>& q, const Dims& axes = {},
                bool keepdim = false, Interpolation interpolation = Interpolation::kLinear);
Tensor nanquantile(const Tensor& x, const std::vector<double>& q, const Dims& axes = {},
                   bool keepdim = false, Interpolation interpolation = Interpolation::kLinear);

// The smallest of the most frequent values, and its last position.
Ranked mode(const Tensor& x, int64_t axis = -1, bool keepdim = false);

}  // namespace oarlock
