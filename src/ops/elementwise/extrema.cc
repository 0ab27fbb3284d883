// The larger or smaller of two operands, and clipping.
#include <cmath>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
namespace {

// Takes g, x and the clipped x. A value on a bound keeps its whole gradient.
const OpDef kClipGrad{
    .name = "clip_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .saves = {input(1) | input(2)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kClipGrad, {c.g(), c.in(1), c.in(2)}));
        },
};

// The bounds are numbers.
const OpDef kClip{
    .name = "clip",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {kAllInputs},
    .vjp =
        [](Vjp& c) {
          const Tensor x = make_alias(c.in(0));
          c.set(0, apply(kClipGrad, {c.g(), x, apply(kClip, {x, c.in(1), c.in(2)})}));
        },
};

// Ties share the gradient.
template <bool kLargest>
void extremum_rule(Vjp& c) {
  const Tensor share = where(c.in(0) == c.in(1), c.g() * 0.5, c.g());
  for (int i = 0; i < 2; ++i) {
    if (c.needs(i))
      c.set(i, where(kLargest ? c.in(i) < c.in(1 - i) : c.in(i) > c.in(1 - i), 0, share));
  }
}
const OpDef kMaximum{
    .name = "maximum",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {.aliases = "elementwise_max"},
    .saves = {kAllInputs, kAllInputs},
    .vjp = extremum_rule<true>,
};

const OpDef kMinimum{
    .name = "minimum",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {.aliases = "elementwise_min"},
    .saves = {kAllInputs, kAllInputs},
    .vjp = extremum_rule<false>,
};

const Exports kExports{
    "tensor.math",
    {
        {"maximum", &maximum, kBinaryParameters, kFunction | kMethod,
         "The larger of each pair. NaN wins."},
        {"minimum", &minimum, kBinaryParameters, kFunction | kMethod,
         "The smaller of each pair. NaN wins."},
        {"clip",
         &clip,
         "x|input, min=None, max=None, name=None, *, out=None",
         kFunction | kMethod | kInPlaceMethod,
         "Limits x to [min, max]. Each bound is a number, a tensor or None.",
         {.also = "clamp"}},
        {"fmax", &fmax, "x|input, y|other, name=None", kFunction | kMethod,
         "As maximum, but a number wins over NaN."},
        {"fmin", &fmin, "x|input, y|other, name=None", kFunction | kMethod,
         "As minimum, but a number wins over NaN."},
    },
};

}  // namespace

Tensor maximum(const Operand& x, const Operand& y) { return apply_binary(kMaximum, x, y); }
Tensor minimum(const Operand& x, const Operand& y) { return apply_binary(kMinimum, x, y); }

Tensor clip(const Tensor& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  return as_one_op(kClip, x, [&](const Tensor& x) {
    if (min && max && !min->is_tensor() && !max->is_tensor()) {
      check(!(min->scalar().to_double() > max->scalar().to_double()), "clip",
            "min={} is above max={}", min->scalar().to_double(), max->scalar().to_double());
    }
    if (!min && !max) return clone(x);
    const auto is_real_number = [](const std::optional<Operand>& bound) {
      return !bound || (!bound->is_tensor() && !is_complex(bound->scalar().dtype()));
    };
    if (is_floating(x.dtype()) && !is_half(x.dtype()) && is_real_number(min) &&
        is_real_number(max)) {
      const OperandPair low(x, min.value_or(-HUGE_VAL));
      const OperandPair high(x, max.value_or(HUGE_VAL));
      return apply(kClip, {x, low.y(), high.y()});
    }
    // maximum and minimum would halve the gradient of a value on a bound, so use where instead.
    const auto tracked = [&](const Tensor& value, const Operand& bound) {
      return may_be_differentiated({value, bound.is_tensor() ? bound.tensor() : value});
    };
    const auto limit = [&](const Tensor& y, const Operand& given, bool is_lower) {
      // A tensor of one element bounds like a number: it sets neither the shape nor the width.
      const bool is_single = given.is_tensor() && given.tensor().numel() == 1;
      Tensor single = is_single ? reshape_exactly(given.tensor(), {}) : Tensor();
      if (is_single && is_floating(y.dtype())) single = cast(single, y.dtype());
      const Operand bound = is_single ? Operand(single) : given;
      if (!tracked(y, bound)) return is_lower ? maximum(y, bound) : minimum(y, bound);
      return where((is_lower ? y >= bound : y <= bound) | isnan(y), y, bound);
    };
    const Tensor raised = min ? limit(x, *min, /*is_lower=*/true) : x;
    return max ? limit(raised, *max, /*is_lower=*/false) : raised;
  });
}

Tensor fmax(const Tensor& x, const Tensor& y) { return where((x >= y) | isnan(y), x, y); }
Tensor fmin(const Tensor& x, const Tensor& y) { return where((x <= y) | isnan(y), x, y); }

}  // namespace oarlock
