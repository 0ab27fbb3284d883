// The relatives of relu. The common ones are single ops, whose other operands are numbers.
#include "oarlock/ops/rectifiers.h"

#include <algorithm>

#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"
#include "ops/nn/arguments.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

// Beyond this, softplus(x) rounds to x in every dtype.
constexpr double kExactThreshold = 40;

// Takes g, x and alpha.
const OpDef kEluGrad{
    .name = "elu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .saves = {input(1) | input(2), kAllInputs},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(1);
          const Tensor through = apply(kEluGrad, {c.g(), x, c.in(2)});
          if (c.needs(0)) c.set(0, through);
          if (c.needs(1)) c.set(1, where(x > 0, 0, through) * c.in(0));
        },
};

const OpDef kElu{
    .name = "elu",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {kAllInputs},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kEluGrad, {c.g(), c.in(0), c.in(1)}));
        },
};

// This op and softplus take x, beta and the threshold.
const OpDef kSoftplusSlope{
    .name = "softplus_slope",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {input(1) | output()},
    .vjp = [](Vjp& c) { c.set(0, c.g() * (c.out() * (1 - c.out()) * c.in(1))); },
};

const OpDef kSoftplus{
    .name = "softplus",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {kAllInputs},
    .vjp =
        [](Vjp& c) {
          c.set(0, c.g() * apply(kSoftplusSlope, {c.in(0), c.in(1), c.in(2)}));
        },
};

// Takes g and x.
const OpDef kMishGrad{
    .name = "mish_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kMish{
    .name = "mish",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {input(0)},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          if (c.may_fuse()) return c.set(0, apply(kMishGrad, {c.g(), x}));
          // The slope is constant outside these bounds, where a huge x would magnify the rounding
          // errors of higher derivatives.
          const Tensor near = clip(without_halves(x), -800, kExactThreshold);
          const Tensor gate = tanh(softplus(near, 1, kExactThreshold));
          c.set(0, c.g() * (gate + near * ((1 - square(gate)) * sigmoid(near))));
        },
};

const OpDef kSoftsign{
    .name = "softsign",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {input(0)},
    .vjp = [](Vjp& c) { c.set(0, c.g() * square(1 / (abs(c.in(0)) + 1))); },
};

// This op and hardtanh take x and two bounds.
const OpDef kIsSaturated{
    .name = "is_saturated",
    .kind = OpKind::kElementwise,
    .infer =
        [](OpCall& call) {
          call.set_kernel_dtype(call.in(0).dtype());
          add_elementwise_output(call, kBool);
        },
    .vjp = NoRule::kNotDifferentiable,
};

const OpDef kHardtanh{
    .name = "hardtanh",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .amp = {.aliases = "brelu relu6"},
    .saves = {kAllInputs},
    .vjp =
        [](Vjp& c) {
          const Tensor x = make_alias(c.in(0));
          const Tensor low = c.in(1);
          const Tensor high = c.in(2);
          c.set(0, fused_if_large(x, [&] {
                  return where(apply(kIsSaturated, {x, low, high}), 0, c.g());
                }));
        },
};

// hardsigmoid where it needs no gradient. Takes x, the slope and the offset.
const OpDef kClippedLine{
    .name = "clipped_line",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .vjp = NoRule::kOutsideGraph,
};

const OpDef kPrelu{
    .name = "prelu",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .saves = {kAllInputs, input(0)},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          const Tensor weight = c.needs(0) ? c.in(1) : Tensor();
          const auto by_x = [&] { return c.g() * where(x > 0, 1, weight); };
          const auto by_weight = [&] { return sum_to(where(x > 0, 0, c.g() * x), c.shape(1)); };
          if (c.needs(0)) c.set(0, fused_if_large(x, by_x));
          if (c.needs(1)) c.set(1, fused_if_large(x, by_weight));
        },
};

// Takes g and x.
const OpDef kHardswishGrad{
    .name = "hardswish_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .saves = {input(1), kAllInputs},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, apply(kHardswishGrad, {c.g(), c.in(1)}));
          if (c.needs(1)) c.set(1, where(abs(make_alias(c.in(1))) >= 3, 0, c.g()) * c.in(0) / 3);
        },
};

const OpDef kHardswish{
    .name = "hardswish",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .amp = {.aliases = "hard_swish"},
    .saves = {input(0)},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kHardswishGrad, {c.g(), c.in(0)}));
        },
};

Tensor apply_to_floats(const OpDef& op, const Tensor& x) {
  check_floating(x, op.name);
  return apply(op, {x});
}

Tensor apply_with_numbers(const OpDef& op, std::string_view caller, const Tensor& x, double first,
                          double second) {
  check_floating(x, caller);
  const OperandPair one(x, first);
  const OperandPair other(x, second);
  return apply(op, {x, one.y(), other.y()});
}

Tensor prelu_in_format(const Tensor& x, const Tensor& weight, std::string_view data_format) {
  // As in Paddle, the format of a shared weight is not checked.
  if (weight.ndim() <= 1 && weight.numel() == 1) return prelu(x, weight);
  const int axis = is_channels_last("prelu", DataFormat(data_format), kNormFormats) ? -1 : 1;
  if (x.ndim() < 2 || weight.shape() != Shape{x.shape(axis)}) {
    fail(ErrorKind::kAssertion, "prelu",
         "the weight {} does not fit the channels of x {}, in the format {}", weight.shape(),
         x.shape(), data_format);
  }
  return prelu(x, weight, axis);
}

Tensor swish(const Tensor& x) {
  check_floating(x, "swish");
  return silu(x);
}

const Exports kExports{
    "nn.functional.activation",
    {
        {"elu", &elu, "x|input, alpha=1.0, name=None", kFunction,
         "x where it is positive, else alpha * (exp(x) - 1)."},
        {"elu_",
         +[](const Tensor& x, double alpha) { return x.copy_(elu(kept_for_backward(x), alpha)); },
         "x|input, alpha=1.0, name=None", kFunction, "elu, written over x."},
        {"hardtanh_",
         +[](const Tensor& x, double min, double max) {
           const OperandPair low(x, min);
           const OperandPair high(x, max);
           if (min <= max && try_in_place(kHardtanh, {x, low.y(), high.y()})) return x;
           return x.copy_(hardtanh(kept_for_backward(x), min, max));
         },
         "x|input, min=-1.0, max=1.0, name=None", kFunction, "hardtanh, written over x."},
        {"thresholded_relu_",
         +[](const Tensor& x, double threshold, double value) {
           return x.copy_(thresholded_relu(x, threshold, value));
         },
         "x|input, threshold=1.0, value=0.0, name=None", kFunction,
         "thresholded_relu, written over x."},
        {"celu", &celu, "x, alpha=1.0, name=None", kInternal,
         "x where it is positive, else alpha * (exp(x / alpha) - 1)."},
        {"selu", &selu, "x|input, scale=1.0507009873554805, alpha=1.6732632423543772, name=None",
         kFunction, "scale * elu(x, alpha)."},
        {"softplus", &softplus, "x|input, beta=1, threshold=20, name=None", kFunction,
         "log(1 + exp(beta * x)) / beta, or x where beta * x is above `threshold`."},
        {"log_sigmoid",
         &log_sigmoid,
         "x|input, name=None",
         kFunction,
         "log(sigmoid(x)), accurate for every x.",
         {.also = "logsigmoid"}},
        {"mish", &mish, "x|input, name=None", kFunction, "x * tanh(softplus(x))."},
        {"swish", &swish, "x|input, name=None", kFunction, "silu, of floats."},
        {"softsign", &softsign, "x|input, name=None", kFunction, "x / (1 + |x|)."},
        {"hardtanh", &hardtanh, "x|input, min=-1.0, max=1.0, name=None", kFunction,
         "Limits x to [min, max]. Unlike in clip, a value on a bound has no gradient."},
        {"relu6", &relu6, "x|input, name=None", kFunction, "Limits x to [0, 6]."},
        {"hardsigmoid", &hardsigmoid, "x|input, slope=0.1666667, offset=0.5, name=None", kFunction,
         "slope * x + offset, limited to [0, 1]."},
        {"hardswish", &hardswish, "x|input, name=None", kFunction, "x * relu6(x + 3) / 6."},
        {"prelu", &prelu_in_format, "x, weight, data_format='NCHW', name=None", kFunction,
         "x where it is positive, else weight * x, with one weight or one for each channel."},
        {"glu", &glu, "x|input, axis|dim=-1, name=None", kFunction,
         "The first half of x along `axis`, times the sigmoid of the second."},
        {"hardshrink", &hardshrink, "x|input, threshold|lambd=0.5, name=None", kFunction,
         "0 where |x| < threshold, else x."},
        {"softshrink", &softshrink, "x|input, threshold|lambd=0.5, name=None", kFunction,
         "Moves x towards 0 by at most `threshold`."},
        {"tanhshrink", &tanhshrink, "x|input, name=None", kFunction, "x - tanh(x)."},
        {"thresholded_relu", &thresholded_relu, "x|input, threshold=1.0, value=0.0, name=None",
         kFunction, "x where it is above `threshold`, else `value`."},
    },
};

}  // namespace

Tensor elu(const Tensor& x, double alpha) {
  check_floating(x, "elu");
  const OperandPair pair(x, alpha);
  return apply(kElu, {x, pair.y()});
}

const OpDef kCelu = fused_composite("celu");

Tensor celu(const Tensor& x, double alpha) {
  return as_one_op(kCelu, x, [&](const Tensor& x) {
    check(alpha != 0, "celu", "alpha must not be 0");
    const Tensor wide = wide_floats(x, "celu");
    if (alpha == 1) return elu(x);
    const Tensor is_positive = wide > 0;
    // Where the exponential has vanished, the quotient must not overflow.
    const Tensor bounded = alpha > 0 ? clip(wide, -800 * alpha, {}) : wide;
    const Tensor below = expm1(where(is_positive, 0, bounded) / alpha) * alpha;
    return cast(where(is_positive, wide, below), x.dtype());
  });
}

const OpDef kSelu = fused_composite("selu");

Tensor selu(const Tensor& x, double scale, double alpha) {
  return as_one_op(kSelu, x, [&](const Tensor& x) {
    check(scale > 1, "selu", "scale must be above 1, got {}", scale);
    check(alpha >= 0, "selu", "alpha must not be negative, got {}", alpha);
    return cast(elu(wide_floats(x, "selu"), alpha) * scale, x.dtype());
  });
}

Tensor softplus(const Tensor& x, double beta, double threshold) {
  return apply_with_numbers(kSoftplus, "softplus", x, beta, threshold);
}

Tensor log_sigmoid(const Tensor& x) {
  return apply_with_numbers(kSoftplus, "log_sigmoid", x, -1, kExactThreshold);
}

Tensor mish(const Tensor& x) { return apply_to_floats(kMish, x); }
Tensor softsign(const Tensor& x) { return apply_to_floats(kSoftsign, x); }
Tensor hardswish(const Tensor& x) { return apply_to_floats(kHardswish, x); }
Tensor relu6(const Tensor& x) { return apply_with_numbers(kHardtanh, "relu6", x, 0, 6); }

Tensor hardtanh(const Tensor& x, double min, double max) {
  check(min <= max, "hardtanh", "min={} is above max={}", min, max);
  return apply_with_numbers(kHardtanh, "hardtanh", x, min, max);
}

const OpDef kHardsigmoid = composite("hardsigmoid", {.aliases = "hard_sigmoid"});

Tensor hardsigmoid(const Tensor& x, double slope, double offset) {
  return as_one_op(kHardsigmoid, x, [&](const Tensor& x) {
    if (!may_be_differentiated({x})) {
      return apply_with_numbers(kClippedLine, "hardsigmoid", x, slope, offset);
    }
    // These parts keep a value of their own, so x and the result may both be overwritten.
    return fused_if_large(x, [&] {
      return cast(hardtanh(wide_floats(x, "hardsigmoid") * slope + offset, 0, 1), x.dtype());
    });
  });
}

Tensor prelu(const Tensor& x, const Tensor& weight, int64_t channel_axis) {
  return as_one_op(kPrelu, x, weight, [&](const Tensor& x, const Tensor& weight) {
    check_floating(x, "prelu");
    check(weight.dtype() == x.dtype(), "prelu", "the weight is {}, but x is {}", weight.dtype(),
          x.dtype());
    Shape column(x.ndim(), 1);
    if (weight.ndim() > 1 || weight.numel() != 1) {
      const int axis = normalize_axis(channel_axis, x.ndim(), "prelu");
      check(weight.shape() == Shape{x.shape(axis)}, "prelu",
            "the weight {} does not fit the {} channels of x {}", weight.shape(), x.shape(axis),
            x.shape());
      column[axis] = x.shape(axis);
    }
    // A copy, so that an optimizer may step before this call's backward pass.
    return apply(kPrelu, {x, reshape_exactly(wants_grad({x}) ? clone(weight) : weight, column)});
  });
}

const OpDef kGlu = fused_composite("glu");

Tensor glu(const Tensor& x, int64_t axis) {
  return as_one_op(kGlu, x, [&](const Tensor& x) {
    const Tensor wide = wide_floats(x, "glu");
    check(axis >= -x.ndim() && axis < x.ndim(), "glu", "x of shape {} has no axis {}", x.shape(),
          axis);
    check(x.shape(normalize_axis(axis, x.ndim(), "glu")) % 2 == 0, "glu",
          "axis {} of x {} has an odd length, and cannot be halved", axis, x.shape());
    const std::vector<Tensor> halves = split(wide, 2, axis);
    return cast(halves[0] * sigmoid(halves[1]), x.dtype());
  });
}

const OpDef kHardshrink = fused_composite("hardshrink");

Tensor hardshrink(const Tensor& x, double threshold) {
  return as_one_op(kHardshrink, x, [&](const Tensor& x) {
    return where(abs(make_alias(wide_floats(x, "hardshrink"))) < threshold, 0, x);
  });
}

const OpDef kSoftshrink = fused_composite("softshrink");

Tensor softshrink(const Tensor& x, double threshold) {
  return as_one_op(kSoftshrink, x, [&](const Tensor& x) {
    check(threshold >= 0, "softshrink", "threshold must not be negative, got {}", threshold);
    const Tensor wide = wide_floats(x, "softshrink");
    return cast(wide - clip(wide, -threshold, threshold), x.dtype());
  });
}

const OpDef kTanhshrink = fused_composite("tanhshrink", {AmpClass::kFloat32AtO1, "tanh_shrink"});

Tensor tanhshrink(const Tensor& x) {
  return as_one_op(kTanhshrink, x, [&](const Tensor& x) {
    const Tensor wide = wide_floats(x, "tanhshrink");
    return cast(wide - tanh(wide), x.dtype());
  });
}

Tensor thresholded_relu(const Tensor& x, double threshold, double value) {
  check_floating(x, "thresholded_relu");
  return fused_if_large(x, [&] { return where(x <= threshold, value, x); });
}

}  // namespace oarlock
