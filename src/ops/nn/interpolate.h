// Resizing of [N, C, ...] tensors once the arguments are resolved.
#pragma once

#include <array>

#include "oarlock/ops/interpolate.h"

namespace oarlock {

InterpolateMode parse_interpolate_mode(std::string_view name);

struct ResizeTarget {
  Dims sizes;  // Of the result's spatial axes.
  // An axis with a scale is sampled by that scale; one with 0, by the ratio of its sizes.
  std::array<double, 3> scales = {};
};

// Of `options`, reads the mode, the alignment and `antialias`.
Tensor resize(const Tensor& x, const ResizeTarget& target, const InterpolateOptions& options);

}  // namespace oarlock
