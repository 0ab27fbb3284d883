// Covariance and correlation matrices.
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

const OpDef kCheckedWeights{
    .name = "checked_weights",
    .infer = infer_like_input,
    .tags = kLeadingBatch,
    .vjp = [](Vjp& c) { c.set(0, c.g()); },
};

// One for each column of `rows`, in its precision. Absent weights are ones.
Tensor weights_for(const Tensor& rows, const Tensor& given, bool are_counts) {
  const DType dtype = real_dtype(rows.dtype());
  if (!given.defined()) return ones({rows.shape(1)}, dtype);
  check(given.shape() == Shape{rows.shape(1)} && !is_complex(given.dtype()), "cov",
        "{} must hold a real number for each of {} observations, but is {} of shape {}",
        are_counts ? "fweights" : "aweights", rows.shape(1), given.dtype(), given.shape());
  return apply(kCheckedWeights, {given.astype(kFloat64)}, WeightsAttrs{are_counts}).astype(dtype);
}

Tensor covariance_matrix(const Tensor& x, bool rowvar, bool unbiased, const Tensor& fweights,
                         const Tensor& aweights) {
  check(x.ndim() == 1 || x.ndim() == 2, {}, "the shape {} is neither a vector nor a matrix",
        x.shape());
  const Tensor rows = x.ndim() == 1 ? x.unsqueeze(0) : rowvar ? x : transposed(x);
  check_matrices(rows);
  const Tensor reliability = weights_for(rows, aweights, false);
  const Tensor weights = weights_for(rows, fweights, true) * reliability;
  const Tensor total = weights.sum();
  const Tensor centred = rows - (rows * weights).sum({1}, true) / total;
  const Tensor freedom = unbiased ? total - (weights * reliability).sum() / total : total;
  return times_adjoint(centred * weights, centred) / maximum(freedom, 0);
}

const Exports kExports{
    "linalg",
    {
        {"cov",
         &cov,
         "x, rowvar=True, ddof=True, fweights=None, aweights=None, name=None",
         kFunction | kMethod,
         "The covariance matrix of variables that are rows, or without `rowvar` columns.\n\n"
         "`ddof` makes the estimate unbiased. `fweights` counts the repeats of each observation, "
         "and "
         "`aweights` says how reliable it is.",
         {.also = "tensor.cov, tensor.linalg.cov"}},
        {"corrcoef",
         &corrcoef,
         "x, rowvar=True, name=None",
         kFunction | kMethod,
         "Pearson's correlations of variables that are rows, or without `rowvar` columns.",
         {.also = "tensor.corrcoef, tensor.linalg.corrcoef"}},
    },
};

}  // namespace

Tensor cov(const Tensor& x, bool rowvar, bool unbiased, const Tensor& fweights,
           const Tensor& aweights) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    return covariance_matrix(x, rowvar, unbiased, fweights, aweights).squeeze();
  });
}

Tensor corrcoef(const Tensor& x, bool rowvar) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    const Tensor covariances = covariance_matrix(x, rowvar, true, {}, {});
    const Tensor deviations = sqrt(real(diagonal_of(covariances)));
    const Tensor ratios = covariances / deviations.unsqueeze(0) / deviations.unsqueeze(1);
    // Rounding may leave a ratio just outside [-1, 1].
    const auto bounded = [](const Tensor& part) { return clip(part, -1, 1); };
    return (is_complex(x.dtype()) ? complex(bounded(real(ratios)), bounded(imag(ratios)))
                                  : bounded(ratios))
        .squeeze();
  });
}

}  // namespace oarlock
