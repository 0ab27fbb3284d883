#pragma once

#include <optional>

#include "oarlock/tensor.h"

namespace oarlock::cpu {

// Copies host tensors of any strides, broadcasting and converting. They must not overlap.
void copy_strided(const Tensor& destination, const Tensor& source);

// `x` if it has these strides and this dtype already, else a copy that has.
Tensor with_layout(const Tensor& x, const Dims& strides, DType dtype);
Tensor with_channels_innermost(const Tensor& x, std::optional<DType> dtype = {});

}  // namespace oarlock::cpu
