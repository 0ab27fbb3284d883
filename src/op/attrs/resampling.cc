#include "op/attrs/resampling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "core/shape.h"

namespace oarlock {
namespace {

// Keys' kernel, with its slope at distance 1 as a parameter.
double cubic(double distance, double slope) {
  const double d = std::abs(distance);
  if (d <= 1) return (d - 1) * (((slope + 2) * d - 1) * d - 1);
  return d < 2 ? slope * (d - 1) * (d - 2) * (d - 2) : 0;
}

double triangle(double distance) { return std::max(1 - std::abs(distance), 0.0); }

// Positions outside the axis are clamped.
void add_term(const ResampledAxis& axis, int64_t position, double weight, Taps& taps) {
  taps.positions.push_back(std::clamp<int64_t>(position, 0, axis.input - 1));
  taps.weights.push_back(weight);
}

void add_interpolating(const ResampledAxis& axis, int64_t i, Taps& taps) {
  const bool is_cubic = axis.filter == Filter::kCubic;
  const double at = axis.step * (static_cast<double>(i) + axis.shift) - axis.shift;
  const int64_t first = static_cast<int64_t>(std::floor(at)) - (is_cubic ? 1 : 0);
  for (int64_t position = first; position < first + (is_cubic ? 4 : 2); ++position) {
    const double distance = static_cast<double>(position) - at;
    add_term(axis, position, is_cubic ? cubic(distance, -0.75) : triangle(distance), taps);
  }
}

// Antialiasing: the kernel widens with the step, is cut off at the ends of the axis, and is scaled
// to sum to 1.
void add_smoothing(const ResampledAxis& axis, int64_t i, Taps& taps) {
  const bool is_cubic = axis.filter == Filter::kSmoothCubic;
  const double width = std::max(axis.step, 1.0);
  const double reach = width * (is_cubic ? 2 : 1);
  const double at = axis.step * (static_cast<double>(i) + 0.5) - 0.5;
  const int64_t first = std::max<int64_t>(static_cast<int64_t>(std::floor(at - reach)) + 1, 0);
  const int64_t end = std::min(static_cast<int64_t>(std::ceil(at + reach)), axis.input);
  if (first >= end) return add_term(axis, first, 0, taps);
  double total = 0;
  for (int64_t position = first; position < end; ++position) {
    const double distance = (static_cast<double>(position) - at) / width;
    add_term(axis, position, is_cubic ? cubic(distance, -0.5) : triangle(distance), taps);
    total += taps.weights.back();
  }
  for (double& weight : std::span(taps.weights).last(end - first)) weight /= total == 0 ? 1 : total;
}

void add_padded(const ResampledAxis& axis, int64_t i, Taps& taps) {
  const int64_t size = axis.input;
  int64_t at = i - static_cast<int64_t>(axis.shift);
  if (axis.filter == Filter::kCircular) at = (at % size + size) % size;
  if (axis.filter == Filter::kReflect) at = 2 * std::clamp<int64_t>(at, 0, size - 1) - at;
  add_term(axis, at, 1, taps);
}

void add_area(const ResampledAxis& axis, int64_t i, Taps& taps) {
  const int64_t first = i * axis.input / axis.output;
  const int64_t end = ceil_div((i + 1) * axis.input, axis.output);
  for (int64_t position = first; position < end; ++position) {
    add_term(axis, position, 1 / static_cast<double>(end - first), taps);
  }
}

}  // namespace

Taps taps_of(const ResampledAxis& axis) {
  Taps taps;
  taps.starts.reserve(axis.output + 1);
  for (int64_t i = 0; i < axis.output; ++i) {
    if (axis.filter == Filter::kNearest) {
      // Rounded in single precision, which decides the pixel that Paddle picks at a boundary.
      const float at = static_cast<float>(axis.step) * static_cast<float>(i);
      add_term(axis, axis.step == 1 ? i : static_cast<int64_t>(at), 1, taps);
    } else if (copies(axis.filter)) {
      add_padded(axis, i, taps);
    } else if (axis.filter == Filter::kArea) {
      add_area(axis, i, taps);
    } else {
      (axis.filter <= Filter::kCubic ? add_interpolating : add_smoothing)(axis, i, taps);
    }
    taps.starts.push_back(std::ssize(taps.positions));
  }
  return taps;
}

Taps adjoint_taps_of(const ResampledAxis& axis) {
  const Taps forward = taps_of(axis);
  Taps taps{std::vector<int64_t>(axis.input + 1), forward.positions, forward.weights};
  for (const int64_t position : forward.positions) ++taps.starts[position + 1];
  std::partial_sum(taps.starts.begin(), taps.starts.end(), taps.starts.begin());
  std::vector<int64_t> next = taps.starts;
  for (int64_t i = 0; i < axis.output; ++i) {
    for (int64_t k = forward.starts[i]; k < forward.starts[i + 1]; ++k) {
      const int64_t slot = next[forward.positions[k]]++;
      taps.positions[slot] = i;
      taps.weights[slot] = forward.weights[k];
    }
  }
  return taps;
}

}  // namespace oarlock
