// Padding once the arguments are resolved.
#pragma once

#include "oarlock/ops/shape/pad.h"

namespace oarlock {

PadMode parse_pad_mode(std::string_view name);

// `widths` holds both ends of every axis. The modes that repeat elements take [N, C, ...].
Tensor pad_axes(const Tensor& x, const Dims& widths, PadMode mode, const Scalar& value);

}  // namespace oarlock
