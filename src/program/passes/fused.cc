#include "program/passes/fused.h"

#include "core/shape.h"
#include "oarlock/ops.h"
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

}  // namespace oarlock::program
