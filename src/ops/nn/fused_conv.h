#pragma once

#include "oarlock/ops/conv.h"
#include "op/attrs/epilogue.h"

namespace oarlock {

// What follows a convolution, in this order. The batch norm has been folded into the weight.
struct ConvEpilogue {
  Tensor residual;  // Perhaps undefined.
  Activation activation = Activation::kNone;
  double first_number = 0;
  double second_number = 0;
  double factor = 1;
  double shift = 0;
};

// conv2d, or with a `size` its transpose, and the epilogue in one kernel. It records no gradient.
// The result is undefined, and nothing has run, if that kernel does not take these operands.
Tensor try_fused_conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvOptions& options, const TransposedSize* size,
                        const ConvEpilogue& epilogue);

}  // namespace oarlock
