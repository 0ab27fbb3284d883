// The relatives of relu. They take floats, and none overflows where its result is finite.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// x where it is positive, else alpha (exp(x) - 1).
Tensor elu(const Tensor& x, double alpha = 1);
// x where it is positive, else alpha (exp(x / alpha) - 1).
Tensor celu(const Tensor& x, double alpha = 1);
// scale * elu(x, alpha)
Tensor selu(const Tensor& x, double scale = 1.0507009873554805, double alpha = 1.6732632423543772);
// log(1 + exp(beta x)) / beta, or x where beta x is above the threshold.
Tensor softplus(const Tensor& x, double beta = 1, double threshold = 20);
Tensor log_sigmoid(const Tensor& x);
// x tanh(softplus(x))
Tensor mish(const Tensor& x);
// x / (1 + |x|)
Tensor softsign(const Tensor& x);

// As clip, but a value on a bound has no gradient.
Tensor hardtanh(const Tensor& x, double min = -1, double max = 1);
Tensor relu6(const Tensor& x);
// slope * x + offset, limited to [0, 1].
Tensor hardsigmoid(const Tensor& x, double slope = 0.1666667, double offset = 0.5);
// x relu6(x + 3) / 6
Tensor hardswish(const Tensor& x);

// x where it is positive, else weight * x. There is one weight, or one for each channel.
Tensor prelu(const Tensor& x, const Tensor& weight, int64_t channel_axis = 1);
// The first half along `axis`, times the sigmoid of the second.
Tensor glu(const Tensor& x, int64_t axis = -1);
// 0 where |x| < threshold, else x.
Tensor hardshrink(const Tensor& x, double threshold = 0.5);
// Moves x towards 0 by at most `threshold`.
Tensor softshrink(const Tensor& x, double threshold = 0.5);
// x - tanh(x)
Tensor tanhshrink(const Tensor& x);
// x where it is above `threshold`, else `value`.
Tensor thresholded_relu(const Tensor& x, double threshold = 1, double value = 0);

}  // namespace oarlock
