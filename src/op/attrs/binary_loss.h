// Paddle's constants in the binary cross-entropies.
#pragma once

namespace oarlock {

inline constexpr double kLowestLogProbability = -100;
// The least p (1 - p) that the gradient divides by.
inline constexpr double kLowestBernoulliVariance = 1e-12;
// A logit with this label has no loss.
inline constexpr double kIgnoredBinaryLabel = -100;

}  // namespace oarlock
