// Paddle's `norm`, which is a vector norm or a matrix norm according to its arguments, and renorm.
#include <cmath>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

// The largest or smallest column sum (p = 1 or -1) or row sum (p = inf or -inf).
Tensor matrix_norm(const Tensor& x, const Literal& p, const Dims& axes, bool keepdim) {
  const double order = p.is_number() ? p.number.to_double() : 0;
  if (std::abs(order) == 2 || p.text == "nuc") {
    fail(ErrorKind::kUnimplemented, "norm",
         "p={} over two axes needs singular values, which are not supported; p='fro' gives the "
         "root of the sum of squares",
         to_string(p));
  }
  check(std::abs(order) == 1 || std::isinf(order), "norm", "p={} is no matrix norm", to_string(p));
  const int summed = std::isinf(order) ? 1 : 0;
  const Tensor totals = norm(x, 1, {axes[summed]}, true);
  const Dims compared{axes[1 - summed]};
  return sum(order > 0 ? max(totals, compared, true) : min(totals, compared, true), axes, keepdim);
}

Tensor any_norm(const Tensor& given, const Literal& p, const Dims& axes, bool keepdim,
                std::optional<DType> dtype) {
  const Tensor x = in_dtype(given, dtype);
  if (p.is_none() || p.text == "fro") return norm(x, 2, axes, keepdim);
  const bool is_real = p.is_number() && !is_complex(p.number.dtype());
  if (!is_real && !p.is_text()) {
    fail(ErrorKind::kInvalidType, "norm", "p is a real number or a string, not {}", to_string(p));
  }
  if (axes.size() == 2) return matrix_norm(x, p, axes, keepdim);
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
         "axes, 1 is the largest column sum and `inf` the largest row sum; their negatives are the "
         "smallest.",
         {.also = "linalg.norm"}},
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
