// Resizing the spatial axes: along each, a result is a weighted sum of a few inputs.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "op/attrs/window.h"

namespace oarlock {

enum class Filter : int64_t {
  // These copy one input. The last three pad the axis.
  kNearest,
  kReflect,
  kReplicate,
  kCircular,

  kLinear,
  kCubic,
  kSmoothLinear,
  kSmoothCubic,
  kArea,
};
constexpr bool copies(Filter filter) { return filter <= Filter::kCircular; }

struct ResampledAxis {
  int64_t input = 1;
  int64_t output = 1;
  Filter filter = Filter::kNearest;
  double step = 1;   // The distance between results, in input pixels.
  double shift = 0;  // 0.5 if pixels count from their centres. For padding: the width before.
};

struct ResampleAttrs {
  std::array<ResampledAxis, kWindowAxes> axes;  // A tensor with fewer uses the last ones.
  int64_t adjoint = 0;                          // It goes from the outputs to the inputs.
};

// The terms of result i are those from starts[i] up to starts[i + 1].
struct Taps {
  std::vector<int64_t> starts = {0};
  std::vector<int64_t> positions = {};
  std::vector<double> weights = {};
};

Taps taps_of(const ResampledAxis& axis);
// For each input, the results that it is a term of.
Taps adjoint_taps_of(const ResampledAxis& axis);

}  // namespace oarlock
