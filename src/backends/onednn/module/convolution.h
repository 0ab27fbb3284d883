#pragma once

#include "backends/onednn/module.h"

namespace oarlock::onednn {

int64_t plan_convolution(const Convolution& problem);
bool convolve(const Convolution& problem, const ConvolutionBuffers& buffers);

}  // namespace oarlock::onednn
