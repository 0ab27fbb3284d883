#pragma once

#include "oarlock/optim.h"
#include "ops/common.h"
#include "ops/optim/updates.h"

namespace oarlock::optim {

struct Optimizer::Rule {
  const OpDef* op = nullptr;
  size_t slot_count = 0;
  uint8_t single_slots = 0;  // A bit mask of those that hold one number.
  int64_t history = 0;       // That of the second slot, as in Slot.
  StepNumbers numbers = {};  // The learning rate and the weight decay are filled in later.
  bool decoupled_decay = false;
  bool is_variant = false;  // As in UpdateAttrs.
  // Which parameters have their rate multiplied by Lamb's trust ratio.
  enum class Adapts : uint8_t { kNone, kDecaying, kAll } adapts = Adapts::kNone;
  // Without L2 decay, rows that a row-sparse gradient does not list stay as they are.
  bool skips_unlisted_rows = false;
  bool refuses_sparse_decay = false;
};

// 16-bit parameters are updated in float32, and their state is kept in it.
inline DType working_dtype(const Tensor& parameter) {
  return is_half(parameter.dtype()) ? kFloat32 : parameter.dtype();
}

// Multiplies or divides a 16-bit gradient in place by a float32 number, computing in float32. It
// needs no wider copy, so a lack of memory cannot leave only some gradients scaled.
inline void scale_in_float32(const OpDef& op, const Tensor& gradient, const Tensor& number) {
  // A 0-d number would not promote a gradient that has axes.
  const Shape shape = gradient.ndim() > 0 ? Shape{1} : Shape{};
  apply_into(op, gradient, {gradient, reshape_exactly(number, shape)});
}

}  // namespace oarlock::optim
