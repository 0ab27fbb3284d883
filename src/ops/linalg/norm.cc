// Norms of vectors and matrices, Paddle's `norm`, which is either, condition numbers, and renorm.
#include <cmath>

#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/solvers.h"
#include "ops/floating.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

MatrixNorm matrix_norm_named(const Literal& p) {
  if (p.text == "fro") return MatrixNorm::kFrobenius;
  if (p.text == "nuc") return MatrixNorm::kNuclear;
  const double order = p.is_number() && !is_complex(p.number.dtype()) ? p.number.to_double() : 0;
  if (std::abs(order) == 1) return order > 0 ? MatrixNorm::kOne : MatrixNorm::kMinusOne;
  if (std::abs(order) == 2) return order > 0 ? MatrixNorm::kTwo : MatrixNorm::kMinusTwo;
  check(std::isinf(order), {}, "p={} is no matrix norm", to_string(p));
  return order > 0 ? MatrixNorm::kInfinity : MatrixNorm::kMinusInfinity;
}

// The norms of the next two functions keep both axes, as ones.
Tensor norm_by_sums(const Tensor& x, int64_t summed, int64_t compared, bool largest) {
  const Tensor totals = norm(x, 1, {summed}, true);
  return largest ? max(totals, {compared}, true) : min(totals, {compared}, true);
}

Tensor norm_by_singular_values(const Tensor& x, MatrixNorm kind, const Dims& axes) {
  const uint32_t mask = axis_mask(axes, x.ndim(), "matrix_norm");
  Dims order;
  Shape kept = x.shape();
  for (const bool is_reduced : {false, true}) {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (has_axis(mask, axis) == is_reduced) order.push_back(axis);
      if (has_axis(mask, axis)) kept[axis] = 1;
    }
  }
  Tensor values = svdvals(x.transpose(order));
  if (kind != MatrixNorm::kNuclear && values.shape(-1) > 0) {
    values = narrow(values, -1, kind == MatrixNorm::kTwo ? 0 : values.shape(-1) - 1, 1);
  }
  return reshape_exactly(sum(values, {-1}), kept);
}

Tensor any_norm(const Tensor& given, const Literal& p, const Dims& axes, bool keepdim,
                std::optional<DType> dtype) {
  const Tensor x = in_dtype(given, dtype);
  if (p.is_none() || p.text == "fro") return norm(x, 2, axes, keepdim);
  const bool is_real = p.is_number() && !is_complex(p.number.dtype());
  if (!is_real && !p.is_text()) {
    fail(ErrorKind::kInvalidType, "norm", "p is a real number or a string, not {}", to_string(p));
  }
  if (axes.size() == 2) return matrix_norm(x, matrix_norm_named(p), axes, keepdim);
  if (p.text == "nuc" && axes.empty() && x.ndim() == 2) {
    return matrix_norm(x, MatrixNorm::kNuclear, {0, 1}, keepdim);
  }
  if (!is_real) fail(ErrorKind::kInvalidArgument, "norm", "p={} is no vector norm", to_string(p));
  return norm(x, p.number.to_double(), axes, keepdim);
}

const Exports kExports{
    "tensor.linalg",
    {
        {"norm",
         &any_norm,
         "x|input|A, p|ord: no_grad=None, axis|dim=None, keepdim=False, out=None, dtype=None, "
         "name=None",
         kFunction | kMethod,
         "The p-norm of the whole tensor or along one axis, or a matrix norm over two axes.\n\n"
         "`p` defaults to the root of the sum of squares, which is also called 'fro'. Over two "
         "axes, it is as in `linalg.matrix_norm`.",
         {.also = "linalg.norm"}},
    },
};

const Exports kLinalgExports{
    "linalg",
    {
        {"vector_norm",
         +[](const Tensor& x, double p, const Dims& axes, bool keepdim,
             std::optional<DType> dtype) {
           return vector_norm(in_dtype(x, dtype), p, axes, keepdim);
         },
         "x, p|ord: no_grad=2.0, axis|dim=None, keepdim=False, name=None, *, dtype=None, out=None",
         kFunction,
         "The p-norm of all elements, or of those along any number of axes.",
         {.also = "tensor.linalg.vector_norm"}},
        {"matrix_norm",
         +[](const Tensor& x, const Literal& p, const Dims& axes, bool keepdim) {
           return matrix_norm(x, matrix_norm_named(p), axes, keepdim);
         },
         "x, p: no_grad='fro', axis=[-2, -1], keepdim=False, name=None",
         kFunction,
         "A norm of the matrices in two axes.\n\n"
         "'fro' is the root of the sum of squares, and 'nuc' the sum of the singular values. 1 is "
         "the largest column sum, 2 the largest singular value and `inf` the largest row sum; "
         "their "
         "negatives are the smallest.",
         {.also = "tensor.linalg.matrix_norm"}},
        {"cond",
         +[](const Tensor& x, const Literal& p) {
           return cond(x, p.is_none() ? MatrixNorm::kTwo : matrix_norm_named(p));
         },
         "x, p: no_grad=None, name=None",
         kFunction | kMethod,
         "The condition number: the `matrix_norm` of a matrix times that of its inverse.\n\n"
         "For the default, 2, and for -2, it is a ratio of singular values, and `x` may have any "
         "sides.",
         {.also = "tensor.cond, tensor.linalg.cond"}},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"renorm", &renorm, "x|input, p, axis|dim, max_norm|maxnorm",
         kFunction | kMethod | kInPlace,
         "Scales down each slice along `axis` whose p-norm is above `max_norm`."},
    },
};

}  // namespace

Tensor vector_norm(const Tensor& x, double p, const Dims& axes, bool keepdim) {
  return norm(x, p, axes, keepdim);
}

Tensor matrix_norm(const Tensor& x, MatrixNorm kind, const Dims& axes, bool keepdim) {
  using enum MatrixNorm;
  check(axes.size() == 2 && x.ndim() >= 2, "matrix_norm", "{} are not two axes of the shape {}",
        axes, x.shape());
  if (kind == kFrobenius) return norm(x, 2, axes, keepdim);
  const bool sums_rows = kind == kInfinity || kind == kMinusInfinity;
  const Tensor kept = sums_rows || kind == kOne || kind == kMinusOne
                          ? norm_by_sums(x, axes[sums_rows ? 1 : 0], axes[sums_rows ? 0 : 1],
                                         kind == kOne || kind == kInfinity)
                          : norm_by_singular_values(x, kind, axes);
  return sum(kept, axes, keepdim);
}

Tensor cond(const Tensor& x, MatrixNorm kind) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    const bool is_ratio = kind == MatrixNorm::kTwo || kind == MatrixNorm::kMinusTwo;
    is_ratio ? check_matrices(x, "cond") : check_square(x, "cond");
    if (shorter_side(x) == 0) return norm(x, 2, {-2, -1});
    if (!is_ratio) return matrix_norm(x, kind) * matrix_norm(inverse(x), kind);
    const Tensor values = svdvals(x);
    const Tensor largest = values[{kEllipsis, 0}];
    const Tensor smallest = values[{kEllipsis, -1}];
    return kind == MatrixNorm::kTwo ? largest / smallest : smallest / largest;
  });
}

const OpDef kRenorm = composite("renorm", {AmpClass::kFloat32AtO1});

Tensor renorm(const Tensor& x, double p, int64_t axis, double max_norm) {
  return as_one_op(kRenorm, x, [&](const Tensor& x) {
    check(p > 0, "renorm", "p={} is not positive", p);
    check(max_norm >= 0, "renorm", "max_norm={} is not zero or more", max_norm);
    check(x.ndim() > 0, "renorm", "a 0-d tensor has no slices");
    const int kept = normalize_axis(axis, x.ndim(), "renorm");
    // A vector gets an axis to reduce.
    const Tensor wide = unsqueeze(wide_floats(x, "renorm"), {-1});
    Dims others;
    for (int other = 0; other < wide.ndim(); ++other) {
      if (other != kept) others.push_back(other);
    }
    const Tensor length = norm(wide, p, others, true);
    const Tensor is_long = length > max_norm;
    const Tensor factor = where(is_long, max_norm / where(is_long, length, 1), 1);
    return cast(squeeze(wide, {-1}) * squeeze(factor, {-1}), x.dtype());
  });
}

}  // namespace oarlock
