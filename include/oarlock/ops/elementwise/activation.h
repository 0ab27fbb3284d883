// The activations that networks spend their time in. rectifiers.h has the others.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor relu(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor tanh(const Tensor& x);
// b * tanh(a * x)
Tensor stanh(const Tensor& x, double a = 0.67, double b = 1.7159);
Tensor silu(const Tensor& x);
Tensor gelu(const Tensor& x, bool approximate = false);
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

}  // namespace oarlock
