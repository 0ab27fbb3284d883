// A step length that meets the strong Wolfe conditions.
#pragma once

#include <cstdint>
#include <functional>

#include "oarlock/tensor.h"

namespace oarlock::optim {

// The loss at some length along the line, its slope there, and its whole gradient.
struct LinePoint {
  double length = 0;
  double loss = 0;
  double slope = 0;
  Tensor gradient = {};
};

// Searches downhill from `start`, trying `length` first. After `most_trials`, or once the interval
// is narrower than `resolution`, the result is the best point so far, which may be `start`. A point
// where the loss is not finite counts as too far.
LinePoint strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                       double length, double resolution, int64_t most_trials);

}  // namespace oarlock::optim
