// The attributes of ops that read images between their pixels. An op and its adjoint carry the
// same.
#pragma once

#include <array>
#include <cstdint>

namespace oarlock {

// NOLINTBEGIN(performance-enum-size): each fills a cell.

enum class PointUnits : int64_t {
  kPixels,   // In the order of the axes. A point at -1 is outside, and so has no slope.
  kCentres,  // The last axis first; -1 and 1 are the centres of the outer pixels.
  kEdges,    // The same, but they are the edges of the image.
};

enum class Outside : int64_t { kZeros, kBorder, kReflection };

// NOLINTEND(performance-enum-size)

struct SampleAttrs {
  std::array<int64_t, 3> sizes;  // Of the image's spatial axes.
  PointUnits units = PointUnits::kPixels;
  Outside outside = Outside::kZeros;
  int64_t nearest = 0;
  // One bit for each coordinate by which the interpolated image is differentiated.
  int64_t derivatives = 0;
  // Which gradients sample_points_grad computes.
  int64_t for_points = 0;
  int64_t for_gains = 0;
};

struct RoiAttrs {
  std::array<int64_t, 2> sizes;  // Of the images.
  std::array<int64_t, 2> bins;
  double scale;
  int64_t sampling_ratio = 0;
  int64_t aligned = 0;
  // Each bin averages whole pixels, from channels of its own.
  int64_t position_sensitive = 0;

  int64_t channels_per_result() const { return position_sensitive != 0 ? bins[0] * bins[1] : 1; }
};

}  // namespace oarlock
