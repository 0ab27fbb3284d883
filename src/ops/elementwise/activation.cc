// Activations. Each has a fused op for its gradient, since networks spend their time here.
#include "op/attrs/activation.h"

#include <numbers>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
#include "oarlock/ops/language.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/infer.h"
#include "ops/floating.h"
#include "ops/tensor/in_place.h"

namespace oarlock {
namespace {

// The gradients of relu, tanh and sigmoid are functions of (g, y), linear in g, and differentiable
// themselves.

const OpDef kReluGrad{
    .name = "relu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .saves = {input(1)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, apply(kReluGrad, {c.g(), c.in(1)}));
          if (c.needs(1)) c.set(1, zeros_like(c.g()));
        },
};

// -2 a b c, for three operands of one shape: the second derivative of tanh in one pass, not three.
const OpDef kTanhCurvature{
    .name = "tanh_curvature",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0), input(1), input(2)},
    .saves = {input(1) | input(2), input(0) | input(2), input(0) | input(1)},
    .vjp =
        [](Vjp& c) {
          for (int i = 0; i < 3; ++i) {
            if (c.needs(i))
              c.set(i, apply(kTanhCurvature, {c.g(), c.in((i + 1) % 3), c.in((i + 2) % 3)}));
          }
        },
};

const OpDef kTanhGrad{
    .name = "tanh_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .saves = {input(1), input(0) | input(1)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, apply(kTanhGrad, {c.g(), c.in(1)}));
          if (c.needs(1)) c.set(1, apply(kTanhCurvature, {c.g(), c.in(0), c.in(1)}));
        },
};

const OpDef kSigmoidGrad{
    .name = "sigmoid_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .saves = {input(1), input(0) | input(1)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, apply(kSigmoidGrad, {c.g(), c.in(1)}));
          if (c.needs(1)) c.set(1, c.g() * c.in(0) * (1 - c.in(1) * 2));
        },
};

// Takes g, x and the slope, which is a number. The result has the dtype of g.
const OpDef kLeakyReluGrad{
    .name = "leaky_relu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .linear_in = {input(0)},
    .saves = {input(1) | input(2)},
    .vjp =
        [](Vjp& c) {
          if (c.needs(0)) c.set(0, apply(kLeakyReluGrad, {c.g(), c.in(1), c.in(2)}));
        },
};

const OpDef kLeakyRelu = unary_op({
    .name = "leaky_relu",
    .saves = input(0) | input(1),
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kLeakyReluGrad, {c.g(), make_alias(c.in(0)), c.in(1)}));
        },
});

const OpDef kRelu{
    .name = "relu",
    .kind = OpKind::kElementwise,
    .infer = infer_unary,
    .saves = {output()},
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kReluGrad, {c.g(), c.out()}));
        },
};

const OpDef kTanh = unary_op({
    .name = "tanh",
    .saves = output(),
    .vjp =
        [](Vjp& c) {
          c.set(0, is_complex(c.dtype(0)) ? c.g() * conj(1 - square(c.out()))
                                          : apply(kTanhGrad, {c.g(), c.out()}));
        },
});

const OpDef kSigmoid = unary_op({
    .name = "sigmoid",
    .saves = output(),
    .vjp =
        [](Vjp& c) {
          c.set(0, apply(kSigmoidGrad, {c.g(), c.out()}));
        },
});

// These three take g and x.

const OpDef kSiluGrad{
    .name = "silu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kGeluGrad{
    .name = "gelu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kGeluTanhGrad{
    .name = "gelu_tanh_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0)},
    .vjp = NoRule::kFirstOrderOnly,
};

// The derivative of x sigmoid(u(x)), given x u'(x).
Tensor gate_slope(const Tensor& u, const Tensor& x_times_slope) {
  const Tensor s = sigmoid(u);
  return s + apply(kSigmoidGrad, {x_times_slope, s});
}

const OpDef kSilu = unary_op({
    .name = "silu",
    .amp = {.aliases = "swish"},
    .saves = input(0),
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          c.set(0, c.may_fuse() ? apply(kSiluGrad, {c.g(), x}) : c.g() * gate_slope(x, x));
        },
});

// From g and both operands of swiglu, to the gradient of the first.
const OpDef kSwigluGrad{
    .name = "swiglu_grad",
    .kind = OpKind::kElementwise,
    .infer = infer_promoted,
    .linear_in = {input(0), input(2)},
    .vjp = NoRule::kFirstOrderOnly,
};

const OpDef kSwiglu{
    .name = "swiglu",
    .kind = OpKind::kElementwise,
    .infer =
        [](OpCall& call) {
          check_floating(call.in(0), "swiglu");
          infer_promoted(call);
        },
    .linear_in = {input(1)},
    .saves = {input(0) | input(1), input(0)},
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          if (c.needs(1)) c.set(1, apply(kSwiglu, {x, c.g()}));
          if (!c.needs(0)) return;
          c.set(0, c.may_fuse() ? apply(kSwigluGrad, {c.g(), x, c.in(1)})
                                : c.g() * c.in(1) * gate_slope(x, x));
        },
};

const OpDef kGelu = unary_op({
    .name = "gelu",
    .saves = input(0),
    .vjp =
        [](Vjp& c) {
          if (c.may_fuse()) return c.set(0, apply(kGeluGrad, {c.g(), c.in(0)}));
          const Tensor z = c.in(0) / std::numbers::sqrt2;
          c.set(0, c.g() * ((erf(z) + 1) * 0.5 + z * exp(-square(z)) * std::numbers::inv_sqrtpi));
        },
});

const OpDef kGeluTanh = unary_op({
    .name = "gelu_tanh",
    .amp = {.aliases = "gelu"},
    .saves = input(0),
    .vjp =
        [](Vjp& c) {
          const Tensor x = c.in(0);
          if (c.may_fuse()) return c.set(0, apply(kGeluTanhGrad, {c.g(), x}));
          const Tensor linear = x * kGeluLinear;
          const Tensor cubic = x * square(x) * kGeluCubic;
          c.set(0, c.g() * gate_slope(linear + cubic, linear + cubic * 3));
        },
});

Tensor gelu_with_approximation(const Tensor& x, const Literal& approximate) {
  const double flag = approximate.number.to_double();
  if (approximate.is_number() && (flag == 0 || flag == 1)) return gelu(x, flag == 1);
  if (approximate.text == "tanh") return gelu(x, true);
  if (approximate.text == "none") return gelu(x, false);
  fail(ErrorKind::kInvalidArgument, "gelu", "approximate is a bool, 'tanh' or 'none', got {}",
       to_string(approximate));
}

const Exports kActivationExports{
    "nn.functional.activation",
    {
        {"relu", &relu, "x|input, name=None", kFunction, "max(x, 0). NaN stays NaN."},
        {"silu",
         +[](const Tensor& x, bool inplace) { return inplace ? x.copy_(silu(clone(x))) : silu(x); },
         "x|input, inplace=False, name=None", kFunction, "x * sigmoid(x)."},
        {"swiglu", &swiglu, "x, y=None, name=None", kFunction,
         "silu(x) * y. Without `y`, the two are the halves of the last axis of x."},
        {"gelu", &gelu_with_approximation, "x|input, approximate=False, name=None", kFunction,
         "x times the standard normal distribution function at x.\n\n"
         "If `approximate` is True or 'tanh', that function is approximated with a hyperbolic "
         "tangent."},
        {"leaky_relu", &leaky_relu, "x|input, negative_slope=0.01, name=None", kFunction,
         "x where it is not negative, else x * negative_slope."},
        {"leaky_relu_",
         +[](const Tensor& x, double slope) {
           check_type(is_floating(x.dtype()), "leaky_relu_", "needs floats, not {}", x.dtype());
           if (try_in_place(kLeakyRelu, {x, OperandPair(x, slope).y()})) return x;
           return x.copy_(leaky_relu(kept_for_backward(x), slope));
         },
         "x|input, negative_slope=0.01, name=None", kFunction, "leaky_relu, written over x."},
        {"relu_", +[](const Tensor& x) { return try_in_place(kRelu, {x}) ? x : x.copy_(relu(x)); },
         "x|input, name=None", kFunction, "relu, written over x."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"tanh",
         &tanh,
         kUnaryParameters,
         kFunction | kMethod | kInPlace,
         "The hyperbolic tangent of each element.",
         {.also = "nn.functional.tanh, nn.functional.activation.tanh"}},
        {"stanh", &stanh, "x|input, scale_a=0.67, scale_b=1.7159, name=None", kFunction | kMethod,
         "scale_b * tanh(scale_a * x)."},
    },
};

const Exports kOpsExports{
    "tensor.ops",
    {
        {"sigmoid",
         &sigmoid,
         kUnaryParameters,
         kFunction | kMethod | kInPlaceMethod,
         "1 / (1 + exp(-x)).",
         {.also = "nn.functional.sigmoid, nn.functional.activation.sigmoid"}},
    },
};

}  // namespace

Tensor relu(const Tensor& x) { return apply(kRelu, {x}); }
Tensor tanh(const Tensor& x) { return apply(kTanh, {x}); }
Tensor sigmoid(const Tensor& x) { return apply(kSigmoid, {x}); }
Tensor silu(const Tensor& x) { return apply(kSilu, {x}); }

Tensor swiglu(const Tensor& x, const Tensor& y) {
  if (y.defined()) {
    return as_one_op(kSwiglu, x, y, [](const Tensor& x, const Tensor& y) {
      check_alike(x, y, "swiglu");
      return apply(kSwiglu, {x, y});
    });
  }
  check(x.ndim() > 0 && x.shape(-1) % 2 == 0, "swiglu",
        "without y, the last axis must have an even length, but x has shape {}", x.shape());
  const std::vector<Tensor> halves = split(x, 2, -1);
  return apply(kSwiglu, {halves[0], halves[1]});
}

Tensor gelu(const Tensor& x, bool approximate) {
  return apply(approximate ? kGeluTanh : kGelu, {x});
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  const OperandPair pair(x, negative_slope);
  return apply(kLeakyRelu, {x, pair.y()});
}

Tensor stanh(const Tensor& x, double a, double b) { return tanh(x * a) * b; }

}  // namespace oarlock
