#pragma once

#include <numbers>

namespace oarlock {

// GELU's tanh approximation equals x sigmoid(kGeluLinear x + kGeluCubic x^3).
inline constexpr double kGeluLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;

}  // namespace oarlock
