// Pooling regions of interest into grids of one size.
//
// x is [N, C, H, W]. `boxes` is [R, 4], holds (x1, y1, x2, y2) and gets no gradient; times
// `spatial_scale` it is in pixels of x. `boxes_num` says how many of them each image has.
#pragma once

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"

namespace oarlock {

// The mean of `sampling_ratio` squared interpolated points in each bin; by default, of about one
// for each pixel. With `aligned`, the centre of the first pixel is at 0.5.
Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                 const PerAxis& output_size, double spatial_scale = 1, int64_t sampling_ratio = -1,
                 bool aligned = true);
// The largest pixel of each bin, or 0 if it has none.
Tensor roi_pool(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                const PerAxis& output_size, double spatial_scale = 1);
// The mean of each bin's pixels, in channels of its own: the result has C / bins of them.
Tensor psroi_pool(const Tensor& x, const Tensor& boxes, const Tensor& boxes_num,
                  const PerAxis& output_size, double spatial_scale = 1);

}  // namespace oarlock
