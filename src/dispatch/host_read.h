#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// A contiguous host tensor with the values of `x`, which may be `x` itself. Every read of a value
// outside a kernel goes through here: it waits for the device, and for deferred ops.
Tensor readable(const Tensor& x, DType dtype);

// The device would refuse it too, but could not name the op.
void refuse_read_in_capture(const Tensor& x, std::string_view op);

// The only element of `x`.
Scalar read_scalar(const Tensor& x);

}  // namespace oarlock
