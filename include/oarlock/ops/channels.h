// Functions that mix or move the channels of [N, C, ...] tensors.
#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

// Interleaves `groups` runs of channels.
Tensor channel_shuffle(const Tensor& x, int64_t groups, const DataFormat& data_format = {});

// The batch holds clips of `frames` images. The first `ratio` of the channels come from the frame
// before, as many from the frame after, and the others stay.
Tensor temporal_shift(const Tensor& x, int64_t frames, double ratio = 0.25,
                      const DataFormat& data_format = {});

// The maximum of each run of `groups` channels. The first of a tie gets the gradient.
Tensor maxout(const Tensor& x, int64_t groups, int64_t axis = 1);

// x / (k + alpha * m)^beta, where m is the mean square of `size` neighbouring channels.
Tensor local_response_norm(const Tensor& x, int64_t size, double alpha = 1e-4, double beta = 0.75,
                           double k = 1, const DataFormat& data_format = {});

}  // namespace oarlock
