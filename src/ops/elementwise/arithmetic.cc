// Arithmetic.
#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"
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

const OpDef kZerothPower{.name = "zeroth_power", .vjp = zero_rule};

// x to a power that needs no logarithm. Undefined for any other exponent.
Tensor simple_power(const Tensor& x, double exponent) {
  if (exponent == 0) {
    Tensor ones = ones_like(x);
    if (is_transformed()) return where(full({}, true, kBool), ones, x);
    attach_rule(kZerothPower, {x}, {}, ones);
    return ones;
  }
  if (exponent == 1) return clone(x);
  if (exponent == 2) return square(x);
  if (exponent == 3) return apply(kCube, {x});
  if (exponent == 0.5) return apply(kHalfPower, {x});
  if (exponent == -1) return 1 / x;
  if (is_half(x.dtype())) return {};  // The rest would round twice.
  if (exponent == -0.5) return 1 / apply(kHalfPower, {x});
  return exponent == -2 ? square(1 / x) : Tensor();
}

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
  const auto truncated = [&] { return trunc(make_alias(divide(x, y))); };
  if (x.is_tensor() && is_floating(x.tensor().dtype()))
    return fused_if_large(x.tensor(), truncated);
  const Tensor floored = floor_divide(x, y);
  if (is_inexact(floored.dtype())) return truncated();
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
        {"subtract",
         &with_alpha<subtract>,
         "x|input, y|other, name=None, *, alpha=1, out=None",
         kFunction | kMethod,
         "x - alpha * y.",
         {.also = "sub"}},
        {"multiply", &multiply, kBinaryParameters, kFunction | kMethod, "x * y.", {.also = "mul"}},
        {"divide",
         &divide_and_round,
         "x|input, y|other, name=None, *, rounding_mode=None, out=None",
         kFunction | kMethod,
         "x / y. Integers give float32, unless rounding_mode is 'floor' or 'trunc'.",
         {.also = "div"}},
        {"true_divide", &divide, "input, other, *, out=None", kFunction | kMethod,
         "input / other. Integers give float32."},
        {"add_", &update_with_alpha<kAdd>, "x|input, y|other, name=None, *, alpha=1", kMethod,
         "Adds alpha * y to x, in place."},
        {"subtract_",
         &update_with_alpha<kSubtract>,
         "x|input, y|other, name=None, *, alpha=1",
         kFunction | kMethod,
         "Subtracts alpha * y from x, in place.",
         {.also = "sub_"}},
        {"multiply_",
         +[](const Tensor& x, const Operand& y) { return x.multiply_(y); },
         "x|input, y|other, name=None",
         kFunction | kMethod,
         "Multiplies x by y, in place.",
         {.also = "mul_"}},
        {"divide_",
         +[](const Tensor& x, const Operand& y, std::optional<std::string_view> mode) {
           if (!mode) return x.divide_(y);
           store_result(x, divide_and_round(clone(x), y, mode), "divide_");
           return x;
         },
         "x|input, y|other, name=None, *, rounding_mode=None",
         kFunction | kMethod,
         "Divides x by y, in place.",
         {.also = "div_"}},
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
        {"neg",
         &neg,
         kUnaryParameters,
         kFunction | kMethod | kInPlace,
         "-x.",
         {.also = "negative"}},
        {"positive",
         +[](const Tensor& x) {
           check_type(x.dtype() != kBool, "positive", "a bool has no sign");
           return x;
         },
         "x|input, name=None", kFunction, "x itself."},
        {"sign", &sign, kUnaryParameters, kFunction | kMethod, "-1, 0 or 1, or NaN for NaN."},
        {"scale", &scale_and_activate,
         "x|input, scale=1.0, bias=0.0, bias_after_scale=True, act=None, name=None",
         kFunction | kMethod | kInPlaceMethod,
         "x * scale + bias, or (x + bias) * scale, in the dtype of x."},
        {"add_n", &add_n, "inputs: one_or_list, name=None", kFunction | kMethod,
         "The sum of tensors of one shape and dtype."},
        {"lerp", &lerp, "x|input, y|other, weight, name=None", kFunction | kMethod | kInPlaceMethod,
         "x + weight * (y - x)."},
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

}  // namespace

Tensor add(const Operand& x, const Operand& y) { return apply_binary(kAdd, x, y); }
Tensor subtract(const Operand& x, const Operand& y) { return apply_binary(kSubtract, x, y); }
Tensor multiply(const Operand& x, const Operand& y) { return apply_binary(kMultiply, x, y); }
Tensor divide(const Operand& x, const Operand& y) { return apply_binary(kDivide, x, y); }
Tensor floor_divide(const Operand& x, const Operand& y) { return apply_binary(kFloorDivide, x, y); }
Tensor remainder(const Operand& x, const Operand& y) { return apply_binary(kRemainder, x, y); }
Tensor atan2(const Operand& x, const Operand& y) { return apply_binary(kAtan2, x, y); }
Tensor neg(const Tensor& x) { return apply(kNeg, {x}); }
Tensor sign(const Tensor& x) { return apply(kSign, {x}); }
Tensor square(const Tensor& x) { return apply(kSquare, {x}); }
Tensor abs(const Tensor& x) { return apply(kAbs, {x}); }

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

const OpDef kScale = fused_composite("scale");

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

namespace detail {
Tensor operator+(const Operand& x, const Operand& y) { return add(x, y); }
Tensor operator-(const Operand& x, const Operand& y) { return subtract(x, y); }
Tensor operator*(const Operand& x, const Operand& y) { return multiply(x, y); }
Tensor operator/(const Operand& x, const Operand& y) { return divide(x, y); }
Tensor operator%(const Operand& x, const Operand& y) { return remainder(x, y); }
}  // namespace detail

const OpDef kAddN = composite("add_n");

Tensor add_n(const std::vector<Tensor>& terms) {
  return as_one_op(kAddN, terms, [&](const std::vector<Tensor>& terms) {
    check(!terms.empty(), "add_n", "needs at least one tensor");
    if (terms.size() == 1) return clone(terms[0]);
    Tensor total = without_halves(terms[0]);
    for (size_t i = 1; i < terms.size(); ++i) {
      check_alike(terms[0], terms[i], "add_n");
      total = total + terms[i];
    }
    return cast(total, terms[0].dtype());
  });
}

const OpDef kLerp = fused_composite("lerp");

Tensor lerp(const Tensor& x, const Tensor& y, const Operand& weight) {
  return as_one_op(kLerp, x, y, [&](const Tensor& x, const Tensor& y) {
    check_type(is_inexact(x.dtype()) && y.dtype() == x.dtype(), "lerp",
               "needs floats of one dtype, not {} and {}", x.dtype(), y.dtype());
    const Tensor start = without_halves(x);
    return cast(start + (y - start) * weight, x.dtype());
  });
}

}  // namespace oarlock
