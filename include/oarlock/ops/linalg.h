#pragma once

#include <string_view>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// NumPy's matmul: vectors are promoted, and batch axes broadcast.
Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false, bool transpose_y = false);
// [b, m, k] times [b, k, n], without broadcasting.
Tensor bmm(const Tensor& x, const Tensor& y);
// x @ weight + bias, with `weight` of shape [in, out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});
// Einstein summation, such as "ij,jk->ik". As in Paddle, labels ignore case.
Tensor einsum(std::string_view equation, const std::vector<Tensor>& operands);

}  // namespace oarlock
