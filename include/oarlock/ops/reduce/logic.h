// Tests of many elements.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

Tensor all(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor any(const Tensor& x, const Dims& axes = {}, bool keepdim = false);
Tensor allclose(const Tensor& x, const Tensor& y, double rtol = 1e-5, double atol = 1e-8,
                bool equal_nan = false);
// False if the shapes differ.
Tensor equal_all(const Tensor& x, const Tensor& y);

}  // namespace oarlock
