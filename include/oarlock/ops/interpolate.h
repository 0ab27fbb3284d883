// Resizing sequences, images and volumes.
//
//   interpolate(x, {.size = {224, 224}, .mode = InterpolateMode::kBilinear})
//   interpolate(x, {.scale_factor = 2})
#pragma once

#include "oarlock/ops/arguments.h"
#include "oarlock/tensor.h"

namespace oarlock {

enum class InterpolateMode : uint8_t {
  kNearest,
  kArea,       // Adaptive average pooling.
  kLinear,     // Of sequences.
  kBilinear,   // Of images.
  kBicubic,    // Of images.
  kTrilinear,  // Of volumes.
};

struct InterpolateOptions {
  // Exactly one of these two. Scaled sizes are rounded down.
  OneOrEach<int64_t> size = {};
  OneOrEach<double> scale_factor = {};
  InterpolateMode mode = InterpolateMode::kNearest;
  // Matches the centres of the outermost pixels. Otherwise their outer edges match, or for the
  // linear modes with an `align_mode` of 1, only the first centres.
  bool align_corners = false;
  int64_t align_mode = 0;
  DataFormat data_format = {};  // In any case. For sequences it is "NCW" or "NWC", as in Paddle.
  bool recompute_scale_factor = false;  // Samples by the ratio of the rounded sizes.
  bool antialias = false;               // Widens the bilinear or bicubic kernel when shrinking.
};

Tensor interpolate(const Tensor& x, const InterpolateOptions& options);
// Paddle's other name for interpolate.
inline Tensor upsample(const Tensor& x, const InterpolateOptions& options) {
  return interpolate(x, options);
}

}  // namespace oarlock
