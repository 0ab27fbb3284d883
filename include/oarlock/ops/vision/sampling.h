// Reading images between their pixels.
#pragma once

#include "oarlock/ops/per_axis.h"
#include "oarlock/tensor.h"

namespace oarlock {

enum class GridMode : uint8_t { kBilinear, kNearest };
enum class GridPadding : uint8_t { kZeros, kBorder, kReflection };

struct GridSampleOptions {
  GridMode mode = GridMode::kBilinear;
  GridPadding padding_mode = GridPadding::kZeros;
  bool align_corners = true;  // -1 and 1 are the centres of the outer pixels, not their edges.
};

// x is [N, C, H, W] and `grid` [N, h, w, 2], holding (x, y); or both have one more axis.
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});
// The grid of affine maps [N, 2, 3] or [N, 3, 4], for a result of shape `out_shape`.
Tensor affine_grid(const Tensor& theta, const Shape& out_shape, bool align_corners = true);

struct DeformConvOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;
  PerAxis dilation = 1;
  int64_t deformable_groups = 1;
  int64_t groups = 1;
};

// A convolution whose taps are moved by `offset`, [N, deformable groups * taps * 2, h, w], which
// holds (y, x), and scaled by `mask`, [N, deformable groups * taps, h, w].
Tensor deform_conv2d(const Tensor& x, const Tensor& offset, const Tensor& weight,
                     const Tensor& bias = {}, const Tensor& mask = {},
                     const DeformConvOptions& options = {});

}  // namespace oarlock
