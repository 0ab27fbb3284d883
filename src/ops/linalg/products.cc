// Products other than matmul: composites of it, or of multiplying and summing.
#include <algorithm>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

const Exports kMathExports{
    "tensor.math",
    {
        {"addmm", &addmm, "input, x, y|other, beta=1.0, alpha=1.0, name=None",
         kFunction | kMethod | kInPlace, "beta * input + alpha * (x @ y), for matrices x and y."},
        {"inner", &inner, "x|input, y|other, name=None", kFunction | kMethod,
         "The sums of products over both last axes."},
        {"outer", &outer, "x|input, y|other, name=None, *, out=None", kFunction | kMethod,
         "The matrix of each element of x times each of y."},
        {"kron", &kron, "x|input, y|other, name=None", kFunction | kMethod,
         "Blocks of y, scaled by each element of x."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"dot", &dot, "x|input, y|other, name=None, *, out=None", kFunction | kMethod,
         "The sum of x * y for two vectors, or for each row of two matrices."},
        {"mv", &mv, "x|input, vec, name=None", kFunction | kMethod, "A matrix times a vector."},
        {"cross",
         +[](const Tensor& x, const Tensor& y, std::optional<int64_t> axis) {
           constexpr int64_t kUnset = 9;
           return cross(x, y, axis == kUnset ? std::nullopt : axis);
         },
         "x|input, y|other, axis|dim=9, name=None", kFunction | kMethod,
         "The cross product along an axis of length 3. The default, 9, means the first such axis."},
    },
};

}  // namespace

const OpDef kDot = composite("dot");

Tensor dot(const Tensor& x, const Tensor& y) {
  return as_one_op(kDot, x, y, [&](const Tensor& x, const Tensor& y) {
    check(x.ndim() == 1 || x.ndim() == 2, "dot", "the shape {} is neither a vector nor a matrix",
          x.shape());
    check_alike(x, y, "dot");
    return cast(sum(without_halves(x) * y, {-1}), x.dtype());
  });
}

Tensor mv(const Tensor& matrix, const Tensor& vector) {
  check(matrix.ndim() == 2 && vector.ndim() == 1, "mv",
        "the shapes {} and {} are not a matrix and a vector", matrix.shape(), vector.shape());
  return matmul(matrix, vector);
}

Tensor inner(const Tensor& x, const Tensor& y) {
  if (x.ndim() == 0 || y.ndim() == 0) return x * y;
  // As in Paddle, one element scales whatever it does not fit.
  if ((x.numel() == 1 || y.numel() == 1) && x.shape(-1) != y.shape(-1)) return x * y;
  check(x.shape(-1) == y.shape(-1), "inner", "the shapes {} and {} differ in their last axes",
        x.shape(), y.shape());
  const auto as_matrix = [](const Tensor& z) {
    return reshape_exactly(z, {product(z.shape(), 0, z.ndim() - 1), z.shape(-1)});
  };
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  shape.append(y.shape().begin(), y.shape().end() - 1);
  return reshape_exactly(matmul(as_matrix(x), as_matrix(y), false, true), shape);
}

Tensor outer(const Tensor& x, const Tensor& y) { return unsqueeze(flatten(x), {1}) * flatten(y); }

Tensor kron(const Tensor& x, const Tensor& y) {
  Shape blocks;
  Shape block;
  Shape shape;
  for (int axis = -std::max(x.ndim(), y.ndim()); axis < 0; ++axis) {
    const int64_t count = -axis <= x.ndim() ? x.shape(axis) : 1;
    const int64_t size = -axis <= y.ndim() ? y.shape(axis) : 1;
    blocks.push_back(count);
    blocks.push_back(1);
    block.push_back(1);
    block.push_back(size);
    shape.push_back(checked_multiply(count, size, "kron"));
  }
  return reshape_exactly(reshape_exactly(x, blocks) * reshape_exactly(y, block), shape);
}

const OpDef kCross = composite("cross");

Tensor cross(const Tensor& x, const Tensor& y, std::optional<int64_t> axis) {
  return as_one_op(kCross, x, y, [&](const Tensor& x, const Tensor& y) {
    if (x.dtype() != y.dtype() && is_floating(x.dtype()) && is_floating(y.dtype())) {
      const DType dtype = promoted_dtype(x, y);
      return cross(cast(x, dtype), cast(y, dtype), axis);
    }
    check_alike(x, y, "cross");
    const Shape& shape = x.shape();
    const int64_t along = axis ? normalize_axis(*axis, x.ndim(), "cross")
                               : std::find(shape.begin(), shape.end(), 3) - shape.begin();
    check(along < x.ndim() && shape[along] == 3, "cross",
          "needs an axis of length 3, in the shape {}", shape);
    const auto next = [&](const Tensor& z) { return roll(z, {-1}, {along}); };
    const Tensor wide = without_halves(x);
    return cast(next(wide * next(y) - next(wide) * y), x.dtype());
  });
}

Tensor addmm(const Tensor& input, const Tensor& x, const Tensor& y, double beta, double alpha) {
  check(x.ndim() == 2 && y.ndim() == 2, "addmm", "the shapes {} and {} are not matrices", x.shape(),
        y.shape());
  check_type(is_inexact(x.dtype()), "addmm", "needs floats or complex numbers, not {}", x.dtype());
  const Tensor result = matmul(x, y);
  return expand(input, result.shape()) * beta + result * alpha;
}

}  // namespace oarlock
