// Activations. Each has a fused op for its gradient, since networks spend their time here.
#include "op/attrs/activation.h"

#include "oarlock/ops/creation.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/elementwise/special.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
namespace {

constexpr OpKind kElementwise = OpKind::kElementwise;

// The gradients of relu, tanh and sigmoid are functions of (g, y), linear in g, and differentiable
// themselves.

extern const OpDef kReluGrad;
const OpDef kReluGrad{"relu_grad", kElementwise, infer_promoted, {input(1)}, [](Vjp& c) {
                        if (c.needs(0)) c.set(0, apply(kReluGrad, {c.g(), c.in(1)}));
                        if (c.needs(1)) c.set(1, zeros_like(c.g()));
                      }};

// -2 a b c, of three operands in one shape. It is one pass where second derivatives would take
// three.
extern const OpDef kTanhCurvature;
const OpDef kTanhCurvature{
    "tanh_curvature",
    kElementwise,
    infer_unary,
    {input(1) | input(2), input(0) | input(2), input(0) | input(1)},
    [](Vjp& c) {
      for (int i = 0; i < 3; ++i) {
        if (c.needs(i))
          c.set(i, apply(kTanhCurvature, {c.g(), c.in((i + 1) % 3), c.in((i + 2) % 3)}));
      }
    }};

extern const OpDef kTanhGrad;
const OpDef kTanhGrad{
    "tanh_grad", kElementwise, infer_promoted, {input(1), input(0) | input(1)}, [](Vjp& c) {
      if (c.needs(0)) c.set(0, apply(kTanhGrad, {c.g(), c.in(1)}));
      if (c.needs(1)) c.set(1, apply(kTanhCurvature, {c.g(), c.in(0), c.in(1)}));
    }};

extern const OpDef kSigmoidGrad;
const OpDef kSigmoidGrad{
    "sigmoid_grad", kElementwise, infer_promoted, {input(1), input(0) | input(1)}, [](Vjp& c) {
      if (c.needs(0)) c.set(0, apply(kSigmoidGrad, {c.g(), c.in(1)}));
      if (c.needs(1)) c.set(1, c.g() * c.in(0) * (1 - c.in(1) * 2));
    }};

// In the dtype of the first operand. The last is the slope, a number.
extern const OpDef kLeakyReluGrad;
const OpDef kLeakyReluGrad{
    "leaky_relu_grad", kElementwise, infer_unary, {input(1) | input(2)}, [](Vjp& c) {
      if (c.needs(0)) c.set(0, apply(kLeakyReluGrad, {c.g(), c.in(1), c.in(2)}));
    }};

const OpDef kLeakyRelu{
    "leaky_relu", kElementwise, infer_floating_unary, {input(0) | input(1)}, [](Vjp& c) {
      c.set(0, apply(kLeakyReluGrad, {c.g(), make_alias(c.in(0)), c.in(1)}));
    }};

const OpDef kRelu{"relu", kElementwise, infer_unary, {output()}, [](Vjp& c) {
                    c.set(0, apply(kReluGrad, {c.g(), c.out()}));
                  }};

const OpDef kTanh{"tanh", kElementwise, infer_floating_unary, {output()}, [](Vjp& c) {
                    c.set(0, is_complex(c.dtype(0)) ? c.g() * conj(1 - square(c.out()))
                                                    : apply(kTanhGrad, {c.g(), c.out()}));
                  }};

const OpDef kSigmoid{"sigmoid", kElementwise, infer_floating_unary, {output()}, [](Vjp& c) {
                       c.set(0, apply(kSigmoidGrad, {c.g(), c.out()}));
                     }};

// These three are functions of (g, x), and serve the first order only.

const OpDef kSiluGrad{"silu_grad", kElementwise, infer_promoted};
const OpDef kGeluGrad{"gelu_grad", kElementwise, infer_promoted};
const OpDef kGeluTanhGrad{"gelu_tanh_grad", kElementwise, infer_promoted};

// The derivative of x sigmoid(u(x)), given x u'(x).
Tensor gate_slope(const Tensor& u, const Tensor& x_times_slope) {
  const Tensor s = sigmoid(u);
  return s + apply(kSigmoidGrad, {x_times_slope, s});
}

const OpDef kSilu{
    "silu", kElementwise, infer_floating_unary, {input(0)}, [](Vjp& c) {
      const Tensor x = c.in(0);
      c.set(0, c.recording() ? c.g() * gate_slope(x, x) : apply(kSiluGrad, {c.g(), x}));
    }};

const OpDef kGelu{
    "gelu", kElementwise, infer_floating_unary, {input(0)}, [](Vjp& c) {
      if (!c.recording()) return c.set(0, apply(kGeluGrad, {c.g(), c.in(0)}));
      const Tensor z = c.in(0) / std::numbers::sqrt2;
      c.set(0, c.g() * ((erf(z) + 1) * 0.5 + z * exp(-square(z)) * std::numbers::inv_sqrtpi));
    }};

const OpDef kGeluTanh{"gelu_tanh", kElementwise, infer_floating_unary, {input(0)}, [](Vjp& c) {
                        const Tensor x = c.in(0);
                        if (!c.recording()) return c.set(0, apply(kGeluTanhGrad, {c.g(), x}));
                        const Tensor linear = x * kGeluLinear;
                        const Tensor cubic = x * square(x) * kGeluCubic;
                        c.set(0, c.g() * gate_slope(linear + cubic, linear + cubic * 3));
                      }};

const Exports kExports{
    {"relu", &relu, "x, name=None", kFunctional, "max(x, 0). NaN stays NaN."},
    {"tanh", &tanh, kUnaryParameters, kFunction | kMethod | kFunctional | kInPlace,
     "The hyperbolic tangent of each element."},
    {"sigmoid", &sigmoid, kUnaryParameters, kFunction | kMethod | kFunctional | kInPlace,
     "1 / (1 + exp(-x))."},
    {"silu",
     +[](const Tensor& x, bool inplace) { return inplace ? x.copy_(silu(clone(x))) : silu(x); },
     "x, inplace=False, name=None", kFunctional, "x * sigmoid(x)."},
    {"gelu", &gelu, "x, approximate=False", kInternal,
     "x times the standard normal distribution function at x, or its tanh approximation."},
    {"leaky_relu", &leaky_relu, "x, negative_slope=0.01, name=None", kFunctional,
     "x where it is not negative, else x * negative_slope."},
};

}  // namespace

Tensor relu(const Tensor& x) { return apply(kRelu, {x}); }
Tensor tanh(const Tensor& x) { return apply(kTanh, {x}); }
Tensor sigmoid(const Tensor& x) { return apply(kSigmoid, {x}); }
Tensor silu(const Tensor& x) { return apply(kSilu, {x}); }
Tensor gelu(const Tensor& x, bool approximate) {
  return apply(approximate ? kGeluTanh : kGelu, {x});
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  const OperandPair pair(x, negative_slope);
  return apply(kLeakyRelu, {x, pair.y()});
}

}  // namespace oarlock
