// Products other than matmul: composites of it, or of multiplying and summing.
#include <algorithm>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/complex.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/scan.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/rearrange.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

// beta * input + alpha * (x @ y). If beta is zero, not even a NaN of `input` shows.
Tensor add_product(const Tensor& input, const Tensor& x, const Tensor& y, double beta, double alpha,
                   std::string_view op) {
  check_type(is_inexact(x.dtype()), op, "needs floats or complex numbers, not {}", x.dtype());
  const Tensor product = matmul(x, y);
  check(broadcasts_to(input.shape(), product.shape()), op,
        "an input of shape {} does not broadcast to the product's {}", input.shape(),
        product.shape());
  const Tensor start = beta == 1   ? input
                       : beta == 0 ? where(zeros({}, kBool), input, false)
                                   : input * beta;
  return start + (alpha == 1 ? product : product * alpha);
}

Dims listed_axes(const Literal& list) {
  Dims axes;
  for (const Literal& axis : list.items) {
    check_type(axis.is_integer(), "tensordot", "an axis is an integer, not {}", to_string(axis));
    axes.push_back(axis.number.to_int());
  }
  return axes;
}

// Paddle's forms: a count, one list for both operands, or a list for each. The shorter of two lists
// goes on as the longer does.
Tensor contract(const Tensor& x, const Tensor& y, const Literal& axes) {
  if (axes.is_integer()) {
    const int64_t count = axes.number.to_int();
    check(count >= 0 && count <= std::min(x.ndim(), y.ndim()), "tensordot",
          "the shapes {} and {} do not both have {} axes", x.shape(), y.shape(), count);
    Dims last;
    Dims first;
    for (int64_t i = 0; i < count; ++i) {
      last.push_back(i - count);
      first.push_back(i);
    }
    return tensordot(x, y, last, first);
  }
  check_type(axes.is_list(), "tensordot", "axes is a count or a list, not {}", to_string(axes));
  if (axes.items.empty() || !axes.items[0].is_list()) {
    return tensordot(x, y, listed_axes(axes), listed_axes(axes));
  }
  const Literal& second = axes.items[axes.items.size() > 1 ? 1 : 0];
  check_type(second.is_list(), "tensordot", "axes={} mixes lists and numbers", to_string(axes));
  Dims of_x = listed_axes(axes.items[0]);
  Dims of_y = listed_axes(second);
  while (of_x.size() < of_y.size()) of_x.push_back(of_y[of_x.size()]);
  while (of_y.size() < of_x.size()) of_y.push_back(of_x[of_y.size()]);
  return tensordot(x, y, of_x, of_y);
}

// `x` as a matrix with a column for each position on `axes`. Its other sizes are added to `kept`.
Tensor with_axes_as_columns(const Tensor& x, const Dims& axes, Shape& kept) {
  const uint32_t mask = axes.empty() ? 0 : axis_mask(axes, x.ndim(), "tensordot");
  Dims perm;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (has_axis(mask, axis)) continue;
    perm.push_back(axis);
    kept.push_back(x.shape(axis));
  }
  const int split = perm.size();
  perm.append(axes.begin(), axes.end());
  const Tensor moved = transpose(x, perm);
  return reshape_exactly(
      moved, {product(moved.shape(), 0, split), product(moved.shape(), split, x.ndim())});
}

const Exports kInternalExports{
    {"tensordot", &contract, "x, y, axes=2", kInternal, "The sums of products over pairs of axes."},
};

const Exports kMathExports{
    "tensor.math",
    {
        {"addmm", &addmm, "input, x, y|other, beta=1.0, alpha=1.0, name=None",
         kFunction | kMethod | kInPlace, "beta * input + alpha * (x @ y), for matrices x and y."},
        {"baddbmm", &baddbmm, "input, x|batch1, y|batch2, beta=1.0, alpha=1.0, name=None",
         kFunction | kMethod | kInPlace, "beta * input + alpha * bmm(x, y)."},
        {"vander", &vander, "x, n|N=None, increasing=False, name=None", kFunction | kMethod,
         "A row of the powers 0 to n - 1 for each element of a vector, by default the highest "
         "first."},
        {"inner", &inner, "x|input, y|other, name=None", kFunction | kMethod,
         "The sums of products over both last axes."},
        {"outer",
         &outer,
         "x|input, y|other|vec2, name=None, *, out=None",
         kFunction | kMethod,
         "The matrix of each element of x times each of y.",
         {.also = ".ger"}},
        {"kron", &kron, "x|input, y|other, name=None", kFunction | kMethod,
         "Blocks of y, scaled by each element of x."},
    },
};

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"dot", &dot, "x|input, y|other|tensor, name=None, *, out=None", kFunction | kMethod,
         "The sum of x * y for two vectors, or for each row of two matrices."},
        {"vecdot",
         &vecdot,
         "x, y, axis|dim=-1, name=None",
         kFunction,
         "The sum of conj(x) * y along `axis`.",
         {.also = "linalg.vecdot"}},
        {"mv", &mv, "x|input, vec, name=None", kFunction | kMethod, "A matrix times a vector."},
        {"cross",
         +[](const Tensor& x, const Tensor& y, std::optional<int64_t> axis) {
           constexpr int64_t kUnset = 9;
           return cross(x, y, axis == kUnset ? std::nullopt : axis);
         },
         "x|input, y|other, axis|dim=9, name=None",
         kFunction | kMethod,
         "The cross product along an axis of length 3. The default, 9, means the first such axis.",
         {.also = "linalg.cross"}},
    },
};

}  // namespace

const OpDef kDot = fused_composite("dot");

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
  return add_product(input, x, y, beta, alpha, "addmm");
}

Tensor baddbmm(const Tensor& input, const Tensor& x, const Tensor& y, double beta, double alpha) {
  check(x.ndim() == 3 && y.ndim() == 3 && x.shape(0) == y.shape(0), "baddbmm",
        "the shapes {} and {} are not equally many matrices", x.shape(), y.shape());
  return add_product(input, x, y, beta, alpha, "baddbmm");
}

const OpDef kVecdot = composite("vecdot", {AmpClass::kFloat32AtO1});

Tensor vecdot(const Tensor& x, const Tensor& y, int64_t axis) {
  return as_one_op(kVecdot, x, y, [&](const Tensor& x, const Tensor& y) {
    const Tensor total = sum(conj(without_halves(x)) * without_halves(y), {axis});
    return is_inexact(total.dtype()) ? cast(total, promoted_dtype(x, y)) : total;
  });
}

Tensor tensordot(const Tensor& x, const Tensor& y, const Dims& x_axes, const Dims& y_axes) {
  constexpr std::string_view kOp = "tensordot";
  check(x_axes.size() == y_axes.size() && x_axes.size() <= std::min(x.ndim(), y.ndim()), kOp,
        "the axes {} and {} do not pair up in the shapes {} and {}", x_axes, y_axes, x.shape(),
        y.shape());
  Tensor left = x;
  Tensor right = y;
  Dims left_axes;
  Dims right_axes;
  for (int i = 0; i < x_axes.size(); ++i) {
    left_axes.push_back(normalize_axis(x_axes[i], x.ndim(), kOp));
    right_axes.push_back(normalize_axis(y_axes[i], y.ndim(), kOp));
    const int64_t a = x.shape(x_axes[i]);
    const int64_t b = y.shape(y_axes[i]);
    if (a == b) continue;
    check(a == 1 || b == 1, kOp, "axis {} of the shape {} does not match axis {} of the shape {}",
          x_axes[i], x.shape(), y_axes[i], y.shape());
    // An axis of length 1 broadcasts, so the other can be summed first.
    Tensor& longer = a == 1 ? right : left;
    longer = cast(sum(longer, {a == 1 ? y_axes[i] : x_axes[i]}, true), longer.dtype());
  }
  Shape shape;
  const Tensor rows = with_axes_as_columns(left, left_axes, shape);
  const Tensor columns = with_axes_as_columns(right, right_axes, shape);
  return reshape_exactly(matmul(rows, columns, false, true), shape);
}

Tensor vander(const Tensor& x, std::optional<int64_t> columns, bool increasing) {
  check(x.ndim() == 1, "vander", "x has the shape {}, and is not a vector", x.shape());
  const int64_t count = columns.value_or(x.numel());
  check(count >= 0, "vander", "n={} is negative", count);
  const Tensor column = unsqueeze(x, {1});
  if (count == 0) return clone(expand(column, {x.numel(), 0}));
  const Tensor powers = cumprod(pad(expand(column, {x.numel(), count - 1}), {0, 1}, {0, 0}, 1), 1);
  return increasing ? powers : flip(powers, {1});
}

}  // namespace oarlock
