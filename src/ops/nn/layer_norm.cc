#include "oarlock/ops/layer_norm.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/reshape.h"
#include "op/attrs/normalization.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// That of the statistics. With a 16-bit input, the weight and the bias may have it too.
DType wide_dtype(const Tensor& x) { return is_half(x.dtype()) ? kFloat32 : x.dtype(); }

Shape normalized_shape_of(const Tensor& x, const LayerNormAttrs& attrs) {
  return {x.shape().begin() + attrs.first_axis, x.shape().end()};
}

// The inputs are x, the weight and the bias; the outputs y, the mean and 1 / standard deviation.
void infer_layer_norm(OpCall& call) {
  const Tensor& x = call.in(0);
  const auto& attrs = call.attrs.as<LayerNormAttrs>();
  check_type(is_floating(x.dtype()), {}, "needs a floating tensor, got {}", x.dtype());
  check(attrs.epsilon >= 0, {}, "epsilon must not be negative, got {}", attrs.epsilon);
  const Shape normalized = normalized_shape_of(x, attrs);
  const Shape flat{checked_numel(normalized)};
  for (int i = 1; i <= 2; ++i) {
    const Tensor& parameter = call.in(i);
    if (!parameter.defined()) continue;
    const char* role = i == 1 ? "weight" : "bias";
    check(parameter.shape() == flat || parameter.shape() == normalized, {},
          "the {} has shape {}, but normalized_shape is {}", role, parameter.shape(), normalized);
    check(parameter.dtype() == x.dtype() || parameter.dtype() == wide_dtype(x), {},
          "the {} is {}, but the input is {}", role, parameter.dtype(), x.dtype());
  }
  const Shape lines{product(x.shape(), 0, attrs.first_axis)};
  call.add_output(x.shape(), x.dtype());
  call.add_output(lines, wide_dtype(x));
  call.add_output(lines, wide_dtype(x));
}

// From x, the gradient of y, the weight and both statistics, to three gradients, the last two flat.
const OpDef kLayerNormGrad{
    .name = "layer_norm_grad",
    .infer =
        [](OpCall& call) {
          const Tensor& x = call.in(0);
          const auto& attrs = call.attrs.as<LayerNormAttrs>();
          const Shape flat{product(x.shape(), attrs.first_axis, x.ndim())};
          call.set_kernel_dtype(x.dtype());
          call.add_output(attrs.for_input != 0 ? make_meta(x.shape(), x.dtype()) : Tensor());
          for (int i = 0; i < 2; ++i) {
            call.add_output(attrs.for_parameters != 0 ? make_meta(flat, wide_dtype(x)) : Tensor());
          }
        },
    .linear_in = {input(1)},
    .vjp = NoRule::kFirstOrderOnly,
};

// What layer_norm_grad gives, from differentiable ops.
Tensors composite_gradients(const Vjp& c) {
  const auto& attrs = c.attrs.as<LayerNormAttrs>();
  const Tensor input = c.in(0);
  const Shape& shape = input.shape();
  const Shape matrix{product(shape, 0, attrs.first_axis),
                     product(shape, attrs.first_axis, shape.size())};
  const Tensor x = reshape_exactly(cast(input, wide_dtype(input)), matrix);
  const Tensor g = reshape_exactly(cast(c.g(), x.dtype()), matrix);
  const auto line_mean = [](const Tensor& values) { return mean(values, {1}, true); };
  const Tensor centred = attrs.centres != 0 ? x - line_mean(x) : x;
  const Tensor scale = rsqrt(line_mean(square(centred)) + attrs.epsilon);
  const Tensor normalized = centred * scale;
  Tensors gradients(3);
  if (c.needs(0)) {
    const Tensor weight = c.in(1);
    const Tensor weighted = weight.defined() ? g * flatten(cast(weight, x.dtype())) : g;
    Tensor projected = normalized * line_mean(weighted * normalized);
    if (attrs.centres != 0) projected = line_mean(weighted) + projected;
    gradients[0] = reshape_exactly((weighted - projected) * scale, shape);
  }
  if (c.needs(1)) gradients[1] = sum(g * normalized, {0});
  if (c.needs(2)) gradients[2] = sum(g, {0});
  return gradients;
}

void layer_norm_vjp(Vjp& c) {
  LayerNormAttrs attrs = c.attrs.as<LayerNormAttrs>();
  attrs.for_input = c.needs(0);
  attrs.for_parameters = c.needs(1) || c.needs(2);
  const Tensor weight = c.needs(0) ? c.in(1) : Tensor();
  // The fused op sums over all lines, so vmap could only loop over it.
  const Tensors gradients =
      c.may_fuse() && !is_transformed()
          ? apply_all(kLayerNormGrad, {c.in(0), c.g(), weight, c.out(1), c.out(2)}, attrs)
          : composite_gradients(c);
  for (int i = 0; i < 3; ++i) {
    if (!c.needs(i)) continue;
    const Tensor& gradient = gradients[i];
    c.set(i, gradient.shape() == c.shape(i) ? gradient : reshape_exactly(gradient, c.shape(i)));
  }
}

constexpr ValueSet kInputAndStatistics = input(0) | output(1) | output(2);

OpDef norm_op(const char* name) {
  return {
      .name = name,
      .infer = infer_layer_norm,
      .axes = {.indices = cell(0), .of = input(0)},
      .amp = {AmpClass::kFloat32AtO1},
      .first_auxiliary_output = 1,
      .saves = {kInputAndStatistics | input(1), kInputAndStatistics, kInputAndStatistics},
      .vjp = layer_norm_vjp,
  };
}

const OpDef kLayerNorm = norm_op("layer_norm");
const OpDef kRmsNorm = norm_op("rms_norm");

Tensors normalize(const OpDef& op, const Tensor& x, const Shape& normalized_shape,
                  const Tensor& weight, const Tensor& bias, double epsilon) {
  const auto body = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    const LayerNormAttrs attrs{x.ndim() - normalized_shape.size(), epsilon, &op == &kLayerNorm};
    check(!normalized_shape.empty() && attrs.first_axis >= 0 &&
              normalized_shape_of(x, attrs) == normalized_shape,
          op.name, "normalized_shape {} must be one or more last sizes of the input's shape {}",
          normalized_shape, x.shape());
    return apply_all(op, {x, weight, bias}, attrs);
  };
  return as_one_op(op, x, NormParameter{weight}, NormParameter{bias}, body);
}

// Lines without elements have no statistics, and no kernel writes any.
Tensor statistic(const Tensors& results, int index) {
  return results[0].numel() == 0 ? full_like(results[index], NAN) : results[index];
}

TensorOrTuple rms_norm_with_scales(const Tensor& x, const Shape& normalized_shape,
                                   const Tensor& weight, double epsilon) {
  const Tensors results = normalize(kRmsNorm, x, normalized_shape, weight, {}, epsilon);
  return std::vector{results[0], statistic(results, 2)};
}

std::vector<Tensor> norm_with_statistics(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                         double epsilon, int64_t first_axis, bool centres) {
  const OpDef& op = centres ? kLayerNorm : kRmsNorm;
  const Shape shape = normalized_shape_of(x, {normalize_axis(first_axis, x.ndim(), op.name), 0});
  const Tensors results = normalize(op, x, shape, weight, bias, epsilon);
  return {results[0], statistic(results, 1), statistic(results, 2)};
}

const Exports kInternalExports{
    {"norm_with_statistics", &norm_with_statistics,
     "x, weight=None, bias=None, epsilon=1e-05, first_axis=-1, centres=True", kInternal,
     "A layer norm or an RMS norm, each line's mean, and the factor that scaled it."},
};

const Exports kExports{
    "nn.functional.norm",
    {
        {"layer_norm",
         &layer_norm,
         "x|input, normalized_shape, weight=None, bias=None, epsilon|eps=1e-05, name=None",
         kFunction,
         "(x - mean) / sqrt(variance + epsilon) * weight + bias.\n\n"
         "The statistics are taken over the last axes, whose sizes are `normalized_shape`. "
         "`weight` and `bias` have that shape, or are flat.",
         {.also = ".layer_norm"}},
        {"rms_norm", &rms_norm_with_scales,
         "input, normalized_shape, weight=None, eps=1e-05, name=None", kFunction,
         "input / sqrt(mean(input^2) + eps) * weight, and a vector of those reciprocal roots.\n\n"
         "The mean is taken over the last axes, whose sizes are `normalized_shape`. The second "
         "result has no gradient."},
    },
};

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double epsilon) {
  return normalize(kLayerNorm, x, normalized_shape, weight, bias, epsilon)[0];
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                double epsilon) {
  return normalize(kRmsNorm, x, normalized_shape, weight, {}, epsilon)[0];
}

}  // namespace oarlock
