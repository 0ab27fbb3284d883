#pragma once

#include "oarlock/optim.h"
#include "ops/optim/updates.h"

namespace oarlock::optim {

struct Optimizer::Rule {
  const OpDef* op = nullptr;
  size_t slot_count = 0;
  uint8_t single_slots = 0;  // A bit mask of those that hold one number.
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

// An arithmetic op for apply_into, which scales a 16-bit gradient in place by a float32 number. It
// needs no wider copy, so a lack of memory cannot leave only some gradients scaled.
constexpr OpDef in_dtype_of_factor(const char* name) {
  return {.name = name, .kind = OpKind::kElementwise, .infer = [](OpCall& call) {
            call.add_output(call.in(0).shape(), call.in(1).dtype());
          }};
}

}  // namespace oarlock::optim
