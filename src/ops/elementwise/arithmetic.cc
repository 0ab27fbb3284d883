// Arithmetic, extrema of two operands, and the parts of complex numbers.
#include <cmath>

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/shape/reinterpret.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

constexpr ValueSet kBoth = input(0) | input(1);

// An operand in the dtype of the gradient, for rules that compute more than a product with it.
Tensor promoted_input(const Vjp& c, int i) {
  const Tensor x = c.in(i);
  return x.impl().weak ? x : cast(x, c.g().dtype());
}

const OpDef kAdd{
    .name = "add",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {kAllInputs},
    .amp = {.aliases = "elementwise_add"},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, c.g());
          if (c.needs(1)) c.set(1, c.g());
        },
};

const OpDef kSubtract{
    .name = "subtract",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {kAllInputs},
    .amp = {.aliases = "elementwise_sub"},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, c.g());
          if (c.needs(1)) c.set(1, -c.g());
        },
};

const OpDef kMultiply{
    .name = "multiply",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = kBilinear,
    .amp = {.aliases = "elementwise_mul"},
    .tags = kTakesRowSparse,
    .saves = {input(1), input(0)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, c.g() * conj(promoted_input(c, 1)));
          if (c.needs(1)) c.set(1, c.g() * conj(promoted_input(c, 0)));
        },
};

const OpDef kDivide{
    .name = "divide",
    .kind = OpKind::kElementwise,
    .infer = infer_floating_promoted,
    .linear_in = {input(0)},
    .amp = {.aliases = "elementwise_div"},
    .tags = kTakesRowSparse,
    .saves = {input(1), kBoth},
    .vjp =
        [](Vjp& c) {
          const Tensor y = promoted_input(c, 1);
          const Tensor scaled = c.g() / conj(y);
          if (c.needs(0)) c.set(0, scaled);
          if (c.needs(1)) c.set(1, -scaled * conj(promoted_input(c, 0) / y));
        },
};

const OpDef kFloorDivide{
    .name = "floor_divide",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .tags = kStepFunction,
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kRemainder{
    .name = "remainder",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {.aliases = "elementwise_mod"},
    .saves = {0, kBoth},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, c.g());
          if (c.needs(1))
            c.set(1, -c.g() * floor_divide(promoted_input(c, 0), promoted_input(c, 1)));
        },
};

// x^0 is flat in x, and 0^y in y: the special cases are selected, as 0 * inf would be NaN.
void power_rule(Vjp& c) {
  const Tensor x = promoted_input(c, 0);
  const Tensor y = promoted_input(c, 1);
  const Tensor is_zero = x == 0;
  if (c.needs(0)) c.set(0, c.g() * conj(y * pow(where((y == 0) & is_zero, 1, x), y - 1)));
  if (!c.needs(1)) return;
  // The logarithm has the shape of x, which is often a number.
  const Tensor logarithm = log(where(is_zero, 1, x));
  c.set(1, c.g() * conj(c.out() * where(is_zero & (real(y) < 0), -HUGE_VAL, logarithm)));
}
const OpDef kPow{
    .name = "pow",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {AmpClass::kFloat32AtO1, "elementwise_pow"},
    .saves = {kBoth, kBoth | output()},
    .vjp = power_rule,
};

const OpDef kCube{
    .name = "cube",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * square(c.in(0)) * 3); },
};

const OpDef kHalfPower{
    .name = "half_power",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * (0.5 / apply(kHalfPower, {c.in(0)}))); },
};

// Undefined unless the exponent is one that needs no logarithm.
Tensor simple_power(const Tensor& x, double exponent) {
  if (exponent == 2) return square(x);
  if (exponent == 3) return apply(kCube, {x});
  if (exponent == 0.5) return apply(kHalfPower, {x});
  if (exponent == -1) return 1 / x;
  if (is_half(x.dtype())) return {};  // The rest would round twice.
  if (exponent == -0.5) return 1 / apply(kHalfPower, {x});
  return exponent == -2 ? square(1 / x) : Tensor();
}

// From g, x and the clipped x. A value on a bound keeps its whole gradient.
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

void infer_angle(OpCall& call) {
  const DType dtype = promoted_dtype(call.in(0), call.in(1));
  if (dtype != kInt32 && dtype != kInt64) return infer_floating_promoted(call);
  add_elementwise_output(call, kFloat64);
}

const OpDef kAtan2{
    .name = "atan2",
    .kind = OpKind::kElementwise,
    .infer = infer_angle,
    .saves = {kBoth, kBoth},
    .vjp =
        [](Vjp& c) {
          const Tensor y = promoted_input(c, 0);
          const Tensor x = promoted_input(c, 1);
          const Tensor radius_squared = square(x) + square(y);
          const Tensor scaled = c.g() / where(radius_squared == 0, 1, radius_squared);
          if (c.needs(0)) c.set(0, scaled * x);
          if (c.needs(1)) c.set(1, -scaled * y);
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
    .saves = {kBoth, kBoth},
    .vjp = extremum_rule<true>,
};

const OpDef kMinimum{
    .name = "minimum",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .amp = {.aliases = "elementwise_min"},
    .saves = {kBoth, kBoth},
    .vjp = extremum_rule<false>,
};

const OpDef kNeg{
    .name = "neg",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .tags = kTakesRowSparse,
    .vjp = [](Vjp& c) { c.set(0, -c.g()); },
};

const OpDef kSign{
    .name = "sign",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .tags = kStepFunction,
    .vjp = zero_rule,
};

const OpDef kSquare{
    .name = "square",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * conj(c.in(0)) * 2); },
};

void infer_real_result(OpCall& call) {
  call.set_kernel_dtype(call.in(0).dtype());
  add_elementwise_output(call, real_dtype(call.dtype));
}

const OpDef kAbs{
    .name = "abs",
    .kind = OpKind::kElementwise,
    .infer = infer_real_result,
    .saves = {input(0)},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          if (!is_complex(x.dtype())) return c.set(0, c.g() * sign(x));
          const Tensor radius = abs(x);
          const Tensor divisor = where(radius == 0, 1, radius);
          c.set(0, complex(real(x) / divisor * c.g(), imag(x) / divisor * c.g()));
        },
};

const OpDef kConj{
    .name = "conj",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, conj(c.g())); },
};

const OpDef kReal{
    .name = "real",
    .kind = OpKind::kElementwise,
    .infer = infer_real_result,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

const OpDef kImag{
    .name = "imag",
    .kind = OpKind::kElementwise,
    .infer = infer_real_result,
    .linear_in = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, complex(zeros_like(c.g()), c.g())); },
};

void infer_complex(OpCall& call) {
  call.set_kernel_dtype(promoted_dtype(call.in(0), call.in(1)));
  add_elementwise_output(call, call.dtype == kFloat64 ? kComplex128 : kComplex64);
}
const OpDef kComplex{
    .name = "complex",
    .kind = OpKind::kElementwise,
    .infer = infer_complex,
    .linear_in = {kAllInputs},
    .amp = {AmpClass::kNever},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, real(c.g()));
          if (c.needs(1)) c.set(1, imag(c.g()));
        },
};

const Tensor& update(const OpDef& op, const Tensor& x, const Operand& other) {
  const OperandPair pair(x, other);
  apply_in_place(op, x, pair.y());
  return x;
}

bool is_one(const Operand& x) { return !x.is_tensor() && x.scalar().to_complex() == 1.0; }

template <Tensor (*kCombine)(const Operand&, const Operand&)>
Tensor with_alpha(const Operand& x, const Operand& y, const Operand& alpha) {
  if (is_one(alpha)) return kCombine(x, y);
  return kCombine(x, multiply(y, alpha));
}

template <const OpDef& kOp>
Tensor update_with_alpha(const Tensor& x, const Operand& y, const Operand& alpha) {
  if (is_one(alpha)) return update(kOp, x, y);
  return update(kOp, x, multiply(y, alpha));
}

Tensor divide_and_round(const Operand& x, const Operand& y, std::optional<std::string_view> mode) {
  if (!mode) return divide(x, y);
  if (*mode == "floor") return floor_divide(x, y);
  check(*mode == "trunc", "divide", "rounding_mode is 'floor', 'trunc' or None, not '{}'", *mode);
  const Tensor floored = floor_divide(x, y);
  if (is_inexact(floored.dtype())) return trunc(make_alias(divide(x, y)));
  return where((floored < 0) & (remainder(x, y) != 0), floored + 1, floored);
}

Tensor scale_and_activate(const Tensor& x, const Operand& factor, const Scalar& bias,
                          bool bias_after_scale, std::optional<std::string_view> act) {
  Tensor y = scale(x, factor, bias, bias_after_scale);
  if (!act) return y;
  if (*act == "relu") return relu(y);
  if (*act == "tanh") return tanh(y);
  if (*act == "sigmoid") return sigmoid(y);
  fail(ErrorKind::kUnimplemented, "scale", "act='{}' is not relu, tanh or sigmoid", *act);
}

const Exports kMathExports{
    "tensor.math",
    {
        {"add", &with_alpha<add>, "x|input, y|other, name=None, *, alpha=1, out=None",
         kFunction | kMethod, "x + alpha * y."},
        {"subtract", &with_alpha<subtract>, "x|input, y|other, name=None, *, alpha=1, out=None",
         kFunction | kMethod, "x - alpha * y."},
        {"multiply", &multiply, kBinaryParameters, kFunction | kMethod, "x * y."},
        {"divide", &divide_and_round,
         "x|input, y|other, name=None, *, rounding_mode=None, out=None", kFunction | kMethod,
         "x / y. Integers give float32, unless rounding_mode is 'floor' or 'trunc'."},
        {"add_", &update_with_alpha<kAdd>, "x|input, y|other, name=None, *, alpha=1", kMethod,
         "Adds alpha * y to x, in place."},
        {"subtract_", &update_with_alpha<kSubtract>, "x|input, y|other, name=None, *, alpha=1",
         kFunction | kMethod, "Subtracts alpha * y from x, in place."},
        {"multiply_", +[](const Tensor& x, const Operand& y) { return x.multiply_(y); },
         "x|input, y|other, name=None", kFunction | kMethod, "Multiplies x by y, in place."},
        {"divide_",
         +[](const Tensor& x, const Operand& y, std::optional<std::string_view> mode) {
           if (!mode) return x.divide_(y);
           store_result(x, divide_and_round(clone(x), y, mode), "divide_");
           return x;
         },
         "x|input, y|other, name=None, *, rounding_mode=None", kFunction | kMethod,
         "Divides x by y, in place."},
        {"floor_divide", &floor_divide, kBinaryParameters, kFunction | kMethod | kInPlace,
         "x // y, rounded down. Dividing integers by zero is an error."},
        {"remainder",
         &remainder,
         kBinaryParameters,
         kFunction | kMethod | kInPlace,
         "x % y, with the sign of y.",
         {.also = "mod, floor_mod"}},
        {"pow", &pow, "x|input, y|other|exponent, name=None, *, out=None",
         kFunction | kMethod | kInPlace, "x to the power y."},
        {"atan2", &atan2, kBinaryParameters, kFunction | kMethod,
         "The angle of the point (y, x): atan(x / y), in the right quadrant."},
        {"maximum", &maximum, kBinaryParameters, kFunction | kMethod,
         "The larger of each pair. NaN wins."},
        {"minimum", &minimum, kBinaryParameters, kFunction | kMethod,
         "The smaller of each pair. NaN wins."},
        {"neg", &neg, kUnaryParameters, kFunction | kMethod | kInPlace, "-x."},
        {"sign", &sign, kUnaryParameters, kFunction | kMethod, "-1, 0 or 1, or NaN for NaN."},
        {"conj", +[](const Tensor& x) { return is_complex(x.dtype()) ? conj(x) : clone(x); },
         kUnaryParameters, kFunction | kMethod, "The complex conjugate."},
        {"clip", &clip, "x|input, min=None, max=None, name=None, *, out=None",
         kFunction | kMethod | kInPlaceMethod,
         "Limits x to [min, max]. Each bound is a number, a tensor or None."},
        {"scale", &scale_and_activate,
         "x|input, scale=1.0, bias=0.0, bias_after_scale=True, act=None, name=None",
         kFunction | kMethod | kInPlaceMethod,
         "x * scale + bias, or (x + bias) * scale, in the dtype of x."},
    },
};

const Exports kOpsExports{
    "tensor.ops",
    {
        {"square", &square, kUnaryParameters, kFunction | kMethod | kInPlace, "x * x."},
        {"abs", &abs, kUnaryParameters, kFunction | kMethod | kInPlace,
         "The magnitude of each element."},
    },
};

const Exports kAttributeExports{
    "tensor.attribute",
    {
        {"real",
         +[](const Tensor& x) -> Tensor {
           return is_complex(x.dtype()) ? as_real(x)[{kEllipsis, 0}] : real(x);
         },
         kUnaryParameters, kFunction | kMethod, "A view of the real part."},
        {"imag",
         +[](const Tensor& x) -> Tensor {
           return is_complex(x.dtype()) ? as_real(x)[{kEllipsis, 1}] : imag(x);
         },
         kUnaryParameters, kFunction | kMethod, "A view of the imaginary part."},
    },
};

const Exports kCreationExports{
    "tensor.creation",
    {
        {"complex", &complex, "real, imag, name=None, *, out=None", kFunction, "real + 1j * imag."},
    },
};

}  // namespace

Tensor add(const Operand& x, const Operand& y) { return apply_binary(kAdd, x, y); }
Tensor subtract(const Operand& x, const Operand& y) { return apply_binary(kSubtract, x, y); }
Tensor multiply(const Operand& x, const Operand& y) { return apply_binary(kMultiply, x, y); }
Tensor divide(const Operand& x, const Operand& y) { return apply_binary(kDivide, x, y); }
Tensor floor_divide(const Operand& x, const Operand& y) { return apply_binary(kFloorDivide, x, y); }
Tensor remainder(const Operand& x, const Operand& y) { return apply_binary(kRemainder, x, y); }
Tensor atan2(const Operand& x, const Operand& y) { return apply_binary(kAtan2, x, y); }
Tensor maximum(const Operand& x, const Operand& y) { return apply_binary(kMaximum, x, y); }
Tensor minimum(const Operand& x, const Operand& y) { return apply_binary(kMinimum, x, y); }
Tensor neg(const Tensor& x) { return apply(kNeg, {x}); }
Tensor sign(const Tensor& x) { return apply(kSign, {x}); }
Tensor square(const Tensor& x) { return apply(kSquare, {x}); }
Tensor abs(const Tensor& x) { return apply(kAbs, {x}); }
Tensor conj(const Tensor& x) { return is_complex(x.dtype()) ? apply(kConj, {x}) : x; }
Tensor real(const Tensor& x) { return is_complex(x.dtype()) ? apply(kReal, {x}) : x; }
Tensor imag(const Tensor& x) { return is_complex(x.dtype()) ? apply(kImag, {x}) : zeros_like(x); }
Tensor complex(const Tensor& real, const Tensor& imag) { return apply(kComplex, {real, imag}); }

Tensor pow(const Operand& x, const Operand& y) {
  if (x.is_tensor() && is_floating(x.tensor().dtype()) && !y.is_tensor() &&
      !is_complex(y.scalar().dtype())) {
    return as_one_op(kPow, x.tensor(), [&](const Tensor& base) {
      Tensor power = simple_power(base, y.scalar().to_double());
      if (!power.defined()) power = apply_binary(kPow, base, y);
      return power;
    });
  }
  return apply_binary(kPow, x, y);
}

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
    // A value on a bound keeps its whole gradient, so where gradients flow, this selects.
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

const OpDef kScale = composite("scale");

Tensor scale(const Tensor& x, const Operand& scale, const Scalar& bias, bool bias_after_scale) {
  return as_one_op(kScale, x, [&](const Tensor& x) {
    const Tensor wide = is_half(x.dtype()) ? cast(x, kFloat32) : x;
    // A tensor factor of one element scales like a number.
    const Tensor factor = scale.is_tensor() ? reshape_exactly(scale.tensor(), {}) : Tensor();
    const Operand by = scale.is_tensor() ? Operand(factor) : scale;
    if (!is_inexact(x.dtype())) {  // Whole numbers must not take integers through floats.
      const auto whole = [](const Scalar& value) -> Scalar {
        const double number = value.to_double();
        return is_floating(value.dtype()) && std::fabs(number) < 0x1p63 &&
                       number == std::trunc(number)
                   ? Scalar(value.to_int())
                   : value;
      };
      const Operand exact_by = by.is_tensor() ? by : Operand(whole(by.scalar()));
      return cast(bias_after_scale ? x * exact_by + whole(bias) : (x + whole(bias)) * exact_by,
                  x.dtype());
    }
    if (bias.to_complex() == 0.0) return cast(wide * by, x.dtype());
    return cast(bias_after_scale ? wide * by + bias : (wide + bias) * by, x.dtype());
  });
}

const Tensor& Tensor::add_(const Operand& other) const { return update(kAdd, *this, other); }
const Tensor& Tensor::subtract_(const Operand& other) const {
  return update(kSubtract, *this, other);
}
const Tensor& Tensor::multiply_(const Operand& other) const {
  return update(kMultiply, *this, other);
}
const Tensor& Tensor::divide_(const Operand& other) const { return update(kDivide, *this, other); }

Tensor operator-(const Tensor& x) { return neg(x); }
Tensor operator+(const Operand& x, const Operand& y) { return add(x, y); }
Tensor operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
Tensor operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
Tensor operator/(const Operand& x, const Operand& y) { return divide(x, y); }
Tensor operator%(const Operand& x, const Operand& y) { return remainder(x, y); }

}  // namespace oarlock
