// Algorithms 3.5 and 3.6 of Nocedal and Wright, Numerical Optimization.
#include "optim/line_search.h"

#include <algorithm>
#include <cmath>
#include <optional>

namespace oarlock::optim {
namespace {

constexpr double kDecrease = 1e-4;  // c1, of the sufficient-decrease (Armijo) condition.
constexpr double kCurvature = 0.9;  // c2, of the curvature condition.

// Unlike std::clamp, it allows bounds that rounding has crossed.
double within(double x, double low, double high) { return std::min(std::max(x, low), high); }

// Where in [low, high] the cubic through two points is least; the middle if it has no dip.
double cubic_minimum(const LinePoint& first, const LinePoint& second, double low, double high) {
  const LinePoint& a = first.length < second.length ? first : second;
  const LinePoint& b = first.length < second.length ? second : first;
  const double width = b.length - a.length;
  const double bend = a.slope + b.slope - 3 * (b.loss - a.loss) / width;
  const double root = std::sqrt(bend * bend - a.slope * b.slope);
  const double length = b.length - width * (b.slope + root - bend) / (b.slope - a.slope + 2 * root);
  return width > 0 && std::isfinite(length) ? within(length, low, high) : (low + high) / 2;
}

}  // namespace

LinePoint strong_wolfe(const std::function<LinePoint(double)>& evaluate, const LinePoint& start,
                       double length, double resolution, int64_t most_trials) {
  LinePoint best = start;
  bool has_moved = false;
  std::optional<LinePoint> other;  // Once set, an acceptable point lies between it and `best`.
  bool was_near_end = false;
  const auto is_too_far = [&](const LinePoint& point) {
    return !std::isfinite(point.loss) || !std::isfinite(point.slope) ||
           point.loss > start.loss + kDecrease * point.length * start.slope ||
           (has_moved && point.loss >= best.loss);
  };
  for (int64_t trial = 0; trial < most_trials; ++trial) {
    LinePoint point = evaluate(length);
    const LinePoint previous = best;
    if (is_too_far(point)) {
      other = point;
    } else if (std::abs(point.slope) <= -kCurvature * start.slope) {
      return point;
    } else {
      if (point.slope * (other ? other->length - best.length : 1) >= 0) other = best;
      best = point;
      has_moved = true;
    }

    if (!other) {
      const double least = length + 0.01 * (length - previous.length);
      length = cubic_minimum(previous, point, least, 10 * length);
      continue;
    }
    const double low = std::min(best.length, other->length);
    const double high = std::max(best.length, other->length);
    if (high - low <= resolution) break;
    length = cubic_minimum(best, *other, low, high);
    // Trials that keep close to an end would hardly shrink the interval.
    const double margin = 0.1 * (high - low);
    const double inside = within(length, low + margin, high - margin);
    if (was_near_end || length <= low || length >= high) length = inside;
    was_near_end = length != inside;
  }
  return best;
}

}  // namespace oarlock::optim
