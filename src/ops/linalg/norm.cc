// Paddle's `norm`, which is a vector norm or a matrix norm according to its arguments.
#include <cmath>

#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/reduce/sum.h"
#include "ops/common.h"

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

}  // namespace
}  // namespace oarlock
