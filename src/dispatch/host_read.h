// Reaching a tensor's values outside a kernel.
#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// A contiguous host tensor with the values of `x`, which may be `x` itself. Every read of a value
// outside a kernel goes through here: it waits for the device, and for deferred ops.
Tensor readable(const Tensor& x, DType dtype);

// Readies a dense host tensor's memory for another library to read and write.
void share_memory(const Tensor& x);

// Fails if `x` is on a device that is capturing a graph. The device's own error would not name
// `op`.
void refuse_read_in_capture(const Tensor& x, std::string_view op);

// The only element of `x`.
Scalar read_scalar(const Tensor& x);

}  // namespace oarlock
