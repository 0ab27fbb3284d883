// Combining the losses of samples.
#pragma once

#include "oarlock/ops/loss.h"
#include "ops/common.h"

namespace oarlock {

inline LossReduction parse_reduction(std::string_view name, std::string_view op) {
  if (name == "mean") return LossReduction::kMean;
  if (name == "sum") return LossReduction::kSum;
  check(name == "none", op, "reduction must be 'mean', 'sum' or 'none', got '{}'", name);
  return LossReduction::kNone;
}

inline Tensor reduce(const Tensor& losses, LossReduction reduction) {
  if (reduction == LossReduction::kNone) return losses;
  return reduction == LossReduction::kSum ? losses.sum() : losses.mean();
}

}  // namespace oarlock
