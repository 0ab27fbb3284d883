#include "program/passes/fused.h"

#include <algorithm>

#include "core/shape.h"
#include "dispatch/apply.h"
#include "dispatch/logical_layout.h"
#include "oarlock/ops.h"
#include "op/registry.h"
#include "ops/nn/arguments.h"
#include "ops/nn/fused_conv.h"
#include "program/call.h"

namespace oarlock::program {
namespace {

bool suits_attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& mask) {
  if (q.ndim() != 4 || k.shape() != v.shape() || k.ndim() != 4 || q.numel() == 0 ||
      k.numel() == 0 || q.shape(0) != k.shape(0) || q.shape(1) != k.shape(1) ||
      q.shape(3) != k.shape(3)) {
    return false;
  }
  if (!is_floating(q.dtype()) || k.dtype() != q.dtype() || v.dtype() != q.dtype()) return false;
  return !mask.defined() ||
         (mask.dtype() == q.dtype() &&
          broadcasts_to(mask.shape(), {q.shape(0), q.shape(1), q.shape(2), k.shape(2)}));
}

void attention(Call& call) {
  const Tensor& q = call.read<Tensor>(0);
  const Tensor& k = call.read<Tensor>(1);
  const Tensor& v = call.read<Tensor>(2);
  const Tensor& mask = call.read<Tensor>(3);
  const auto factor = call.read<double>(4);
  const bool is_transposed = call.read<bool>(5);
  const Tensor rows = is_transposed || k.ndim() < 2 ? k : swapaxes(k, -1, -2);
  if (!suits_attention(q, rows, v, mask)) {
    const Tensor scores = matmul(q, k, false, is_transposed) * factor;
    return call.give(matmul(softmax(mask.defined() ? scores + mask : scores, -1), v));
  }
  const auto swapped = [](const Tensor& x) { return swapaxes(x, 1, 2); };
  call.give(swapped(scaled_dot_product_attention(swapped(q), swapped(rows), swapped(v),
                                                 {.mask = mask, .scale = factor})));
}

void normalize_rows(Call& call) {
  const Tensor& x = call.read<Tensor>(0);
  const auto epsilon = call.read<double>(1);
  const Tensor& weight = call.read<Tensor>(2);
  const Tensor& bias = call.read<Tensor>(3);
  const Shape row{x.shape(-1)};
  const auto suits = [&](const Tensor& t) {
    return !t.defined() || (t.shape() == row && t.dtype() == x.dtype());
  };
  if (suits(weight) && suits(bias)) return call.give(layer_norm(x, row, weight, bias, epsilon));
  Tensor y = layer_norm(x, row, {}, {}, epsilon);
  if (weight.defined()) y = y * weight;
  call.give(bias.defined() ? y + bias : y);
}

const OpHandle kAdd("add");
const OpHandle kMultiply("multiply");

// Whether op(x, other) may be written over x, the call's argument `i`.
bool can_overwrite(Call& call, int i, const Tensor& other) {
  const Argument& argument = call.step.arguments[i];
  const Tensor& x = call.read<Tensor>(i);
  return argument.kind == Argument::Kind::kValue &&
         std::ranges::count(call.step.last_uses, argument.index) > 0 && is_floating(x.dtype()) &&
         x.dtype() == other.dtype() && x.place() == other.place() &&
         broadcasts_to(other.shape(), x.shape()) && is_sole_owner(x) &&
         membership_of(x).group_size == 1 && !wants_grad({x, other});
}

template <const OpHandle& kOp>
void commutative(Call& call) {
  const std::array operands = {call.read<Operand>(0), call.read<Operand>(1)};
  for (int i = 0; i < 2 && operands[0].is_tensor() && operands[1].is_tensor(); ++i) {
    if (!can_overwrite(call, i, operands[1 - i].tensor())) continue;
    apply_into(*kOp, operands[i].tensor(), {operands[0].tensor(), operands[1].tensor()});
    return call.give(operands[i].tensor());
  }
  call.give(&kOp == &kAdd ? add(operands[0], operands[1]) : multiply(operands[0], operands[1]));
}

void gated_residual(Call& call) {
  const Tensor& x = call.read<Tensor>(0);
  const Tensor factor = call.read<Tensor>(1) + 1;
  if (!can_overwrite(call, 0, factor)) return call.give(x * factor);
  apply_into(*kMultiply, x, {x, factor});
  call.give(x);
}

Tensor activated(const Tensor& x, const ConvEpilogue& epilogue) {
  switch (epilogue.activation) {
    case Activation::kRelu:
      return relu(x);
    case Activation::kHardtanh:
      return hardtanh(x, epilogue.first_number, epilogue.second_number);
    case Activation::kLeakyRelu:
      return leaky_relu(x, epilogue.first_number);
    case Activation::kHardswish:
      return hardswish(x);
    case Activation::kSigmoid:
      return sigmoid(x);
    case Activation::kSilu:
      return silu(x);
    case Activation::kGelu:
      return gelu(x);
    default:
      return x;
  }
}

constexpr const char* kConvSignature =
    "x=None, weight=None, bias=None, stride=1, padding=0, dilation=1, groups=1, "
    "data_format='NCHW', transposed=False, output_padding=0, output_size=None, residual=None, "
    "activation=None, first_number=None, second_number=None, factor=None, shift=None";

void conv(Call& call) {
  const Tensor& x = call.read<Tensor>(0);
  const Tensor& weight = call.read<Tensor>(1);
  const Tensor& bias = call.read<Tensor>(2);
  const ConvOptions options{call.read<Dims>(3),     read_padding(call.read<Literal>(4)),
                            call.read<Dims>(5),     call.read<int64_t>(6),
                            /*same_padding=*/false, DataFormat(call.read<std::string_view>(7))};
  const bool transposed = call.read<bool>(8);
  const TransposedSize size{call.read<Dims>(9), call.read<Dims>(10)};
  const Tensor none;
  const Operand residual = call.is_none(11) ? Operand(none) : call.read<Operand>(11);
  const auto number = [&](int i, double absent = 0) {
    return call.is_none(i) ? absent : call.read<double>(i);
  };
  const ConvEpilogue epilogue{residual.is_tensor() ? residual.tensor() : Tensor(),
                              static_cast<Activation>(number(12)),
                              number(13),
                              number(14),
                              number(15, 1),
                              number(16)};
  Tensor y = residual.is_tensor() ? try_fused_conv2d(x, weight, bias, options,
                                                     transposed ? &size : nullptr, epilogue)
                                  : Tensor();
  if (y.defined()) return call.give(y);
  y = transposed ? conv2d_transpose(x, weight, bias, options, size)
                 : conv2d(x, weight, bias, options);
  y = activated(call.is_none(11) ? y : add(y, residual), epilogue);
  call.give(call.is_none(15) ? y : scale(y, epilogue.factor, epilogue.shift));
}

Function make(const char* name, const char* signature, void (*body)(Call&)) {
  return {name, parse_parameters(name, signature), body};
}

}  // namespace

const Function& fused_attention() {
  static const auto& function = *new auto(
      make("fused.attention", "q, k, v, mask=None, scale=1, is_transposed=False", attention));
  return function;
}

const Function& fused_layer_norm() {
  static const auto& function =
      *new auto(make("fused.layer_norm", "x, epsilon, weight=None, bias=None", normalize_rows));
  return function;
}

const Function& fused_gated_residual() {
  static const auto& function = *new auto(make("fused.gated_residual", "x, gate", gated_residual));
  return function;
}

const Function& fused_add() {
  static const auto& function = *new auto(make("fused.add", "x, y", commutative<kAdd>));
  return function;
}

const Function& fused_multiply() {
  static const auto& function = *new auto(make("fused.multiply", "x, y", commutative<kMultiply>));
  return function;
}

const Function& fused_conv() {
  static const auto& function = *new auto(make("fused.conv", kConvSignature, conv));
  return function;
}

}  // namespace oarlock::program
