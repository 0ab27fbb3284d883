#include "ops/nn/range_check.h"

#include <cmath>

#include "ops/common.h"

namespace oarlock {
namespace {

const OpDef kCheckedRange{
    .name = "checked_range",
    .infer = infer_like_input,
    .tags = kLeadingBatch,
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

}  // namespace

Tensor checked_non_negative(const Tensor& x, CheckedOperand operand) {
  return apply(kCheckedRange, {x}, RangeCheckAttrs{operand, 0, HUGE_VAL});
}

Tensor as_integers(const Tensor& x, CheckedOperand operand) {
  const auto& [function, parameter] = kCheckedOperandNames[static_cast<int64_t>(operand)];
  check_type(is_integer(x.dtype()), function, "{} must hold integers, not {}", parameter,
             x.dtype());
  return x.astype(kInt64);
}

Tensor checked_integers(const Tensor& x, CheckedOperand operand, int64_t lowest, int64_t highest) {
  return apply(kCheckedRange, {as_integers(x, operand)},
               RangeCheckAttrs{operand, static_cast<double>(lowest), static_cast<double>(highest)});
}

}  // namespace oarlock
