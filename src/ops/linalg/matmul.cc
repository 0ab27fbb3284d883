#include <algorithm>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "op/attrs/linalg.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"

namespace oarlock {
namespace {

// The shape of a product. A vector is never transposed, and adds no axis of its own.
Shape product_shape(const Tensor& x, const Tensor& y, const MatmulAttrs& attrs) {
  const Shape& a = x.shape();
  const Shape& b = y.shape();
  check(!a.empty() && !b.empty(), {}, "operands need at least one axis, but have shapes {} and {}",
        a, b);
  check(x.dtype() == y.dtype(), {}, "operands must have the same dtype, but have {} and {}",
        x.dtype(), y.dtype());
  const int64_t a_terms = a[a.size() - (a.size() > 1 && attrs.transpose_x ? 2 : 1)];
  const int64_t b_terms = b[b.size() - (b.size() > 1 && !attrs.transpose_y ? 2 : 1)];
  check(a_terms == b_terms, {}, "cannot multiply shapes {}{} and {}{}: {} columns against {} rows",
        a, attrs.transpose_x ? " transposed" : "", b, attrs.transpose_y ? " transposed" : "",
        a_terms, b_terms);
  Shape shape;
  if (!attrs.sum_batch) {
    const int rank = std::max(a.size(), b.size());
    for (int back = rank; back > 2; --back) {
      const int64_t left = back <= a.size() ? a[a.size() - back] : 1;
      const int64_t right = back <= b.size() ? b[b.size() - back] : 1;
      check(left == right || left == 1 || right == 1, {},
            "the batch axes of shapes {} and {} do not broadcast", a, b);
      shape.push_back(left == 1 ? right : left);
    }
  }
  if (a.size() > 1) shape.push_back(a[a.size() - (attrs.transpose_x ? 1 : 2)]);
  if (b.size() > 1) shape.push_back(b[b.size() - (attrs.transpose_y ? 2 : 1)]);
  return shape;
}

Tensor multiply_matrices(const Tensor& x, const Tensor& y, const MatmulAttrs& attrs);

void product_rule(Vjp& c, const MatmulAttrs& attrs) {
  // Vectors become matrices: x a row, y a column.
  const bool x_is_vector = c.shape(0).size() == 1;
  const bool y_is_vector = c.shape(1).size() == 1;
  const bool x_transposed = attrs.transpose_x && !x_is_vector;
  const bool y_transposed = attrs.transpose_y && !y_is_vector;
  Tensor g = c.g();
  if (y_is_vector) g = unsqueeze(g, {-1});
  if (x_is_vector) g = unsqueeze(g, {-2});
  const auto conjugated = [&](int i) { return is_complex(c.dtype(i)) ? conj(c.in(i)) : c.in(i); };
  // A lone matrix beside a batch gets the sum of the batch's gradients.
  const auto sums = [&](int i) { return c.shape(i).size() <= 2 && g.ndim() > 2; };
  if (c.needs(0)) {
    const Tensor y = y_is_vector ? unsqueeze(conjugated(1), {1}) : conjugated(1);
    Tensor grad = x_transposed ? multiply_matrices(y, g, {y_transposed, true, sums(0)})
                               : multiply_matrices(g, y, {false, !y_transposed, sums(0)});
    c.set(0, x_is_vector ? squeeze(grad, {0}) : std::move(grad));
  }
  if (c.needs(1)) {
    const Tensor x = x_is_vector ? unsqueeze(conjugated(0), {0}) : conjugated(0);
    Tensor grad = y_transposed ? multiply_matrices(g, x, {true, x_transposed, sums(1)})
                               : multiply_matrices(x, g, {!x_transposed, false, sums(1)});
    c.set(1, y_is_vector ? squeeze(grad, {1}) : std::move(grad));
  }
}

const OpDef kMatmul{
    .name = "matmul",
    .infer =
        [](OpCall& c) {
          c.add_output(product_shape(c.in(0), c.in(1), c.attrs.as<MatmulAttrs>()), c.in(0).dtype());
        },
    .linear_in = kBilinear,
    .amp = {AmpClass::kHalf, "bmm matmul_v2 mul"},
    .tags = kMatrixProduct,
    .saves = {input(1), input(0)},
    .vjp = [](Vjp& c) { product_rule(c, c.attrs.as<MatmulAttrs>()); },
};

Tensor multiply_matrices(const Tensor& x, const Tensor& y, const MatmulAttrs& attrs) {
  return apply(kMatmul, {x, y}, attrs);
}

// The bias is absent, or has one element for each column of a weight matrix.
const OpDef kLinear{
    .name = "linear",
    .infer = [](OpCall& c) { c.add_output(product_shape(c.in(0), c.in(1), {}), c.in(0).dtype()); },
    .linear_in = {input(0) | input(2), input(1) | input(2)},
    .amp = {AmpClass::kHalf, "linear_v2 matmul matmul_v2 mul"},
    .tags = kMatrixProduct,
    .saves = {input(1), input(0)},
    .vjp =
        [](Vjp& c) {
          product_rule(c, {});
          if (c.needs(2)) c.set(2, c.g());
        },
};

// As in Paddle, only a complex operand or a lone floating one promotes the other.
std::optional<DType> promoted_dtype(DType x, DType y) {
  if (x == y) return std::nullopt;
  if (is_complex(x) || is_complex(y)) {
    return x == kFloat64 || y == kFloat64 ? kComplex128 : std::max(x, y);
  }
  if (is_floating(x) != is_floating(y)) return std::max(x, y);
  return std::nullopt;
}

bool is_tracked_transpose(const Tensor& x) {
  return !x.is_contiguous() && x.ndim() == 2 && x.strides()[0] == 1 &&
         x.strides()[1] == x.shape()[0] && wants_grad({x});
}

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"matmul",
         &matmul,
         "x|input, y|other, transpose_x=False, transpose_y=False, name=None, *, out=None",
         kFunction | kMethod,
         "The matrix product over the last two axes, which either flag swaps first. Other axes "
         "broadcast. A vector counts as a row on the left and as a column on the right.",
         {.also = "linalg.matmul"}},
        {"bmm", &bmm, "x|input, y|other|mat2, name=None, *, out=None", kFunction | kMethod,
         "The products of two batches of matrices: [b, m, k] and [b, k, n] give [b, m, n]."},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"mm", +[](const Tensor& x, const Tensor& y) { return matmul(x, y); },
         "input, mat2, name=None", kFunction | kMethod, "The same as `matmul(input, mat2)`."},
    },
};

const Exports kCommonExports{
    "nn.functional.common",
    {
        {"linear", &linear, "x|input, weight, bias=None, name=None", kFunction,
         "`x @ weight + bias`, where `weight` has the shape [in_features, out_features]."},
    },
};

}  // namespace

Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x, bool transpose_y) {
  // Passing the transposition as a flag gives the gradient the operand's own order in memory.
  if (is_tracked_transpose(x)) return matmul(transpose(x, {1, 0}), y, !transpose_x, transpose_y);
  if (is_tracked_transpose(y)) return matmul(x, transpose(y, {1, 0}), transpose_x, !transpose_y);
  const MatmulAttrs attrs{transpose_x, transpose_y};
  if (const std::optional<DType> dtype = promoted_dtype(x.dtype(), y.dtype())) {
    return multiply_matrices(cast(x, *dtype), cast(y, *dtype), attrs);
  }
  return multiply_matrices(x, y, attrs);
}

Tensor bmm(const Tensor& x, const Tensor& y) {
  check(x.ndim() == 3 && y.ndim() == 3 && x.shape(0) == y.shape(0), "bmm",
        "operands must have three axes and the same batch size, but have shapes {} and {}",
        x.shape(), y.shape());
  return matmul(x, y);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const auto body = [&](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    const bool fits =
        !bias.defined() || (weight.ndim() == 2 && bias.ndim() == 1 &&
                            bias.numel() == weight.shape()[1] && bias.dtype() == weight.dtype());
    if (fits && x.dtype() == weight.dtype()) return apply(kLinear, {x, weight, bias});
    const Tensor product = matmul(x, weight);
    return bias.defined() ? product + bias : product;
  };
  return as_one_op(kLinear, x, weight, bias, body);
}

}  // namespace oarlock
