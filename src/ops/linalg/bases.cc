#include "ops/linalg/bases.h"

#include <cmath>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/logic.h"

namespace oarlock {
namespace {

// Of each matrix, keeping its axes.
Tensor largest_magnitude(const Tensor& x) { return max(abs(x.detach()), {-2, -1}, true); }

// Differences of gradients below this share of their size are taken for rounding.
double noise_of(const Tensor& x) { return std::sqrt(epsilon_of(x.dtype())); }

}  // namespace

Tensor gaps_between(const Tensor& values) { return values.unsqueeze(-2) - values.unsqueeze(-1); }

Spectrum::Spectrum(const Vjp& c, const Tensor& values, const Tensor& value_gradient,
                   std::initializer_list<Tensor> vector_gradients)
    : values_(values.unsqueeze(-2)),
      resolution_(largest_magnitude(values_) * (8 * epsilon_of(values.dtype()))),
      unused_(zeros({}, kBool)),
      unused_pairs_(unused_) {
  // A gradient of zero says nothing about use if the rule is differentiated by that gradient.
  if (!c.may_fuse()) return;
  unused_ = ~unused_;
  for (const Tensor& gradient : vector_gradients) {
    if (gradient.defined()) unused_ = unused_ & all(gradient == 0, {-2}, true);
  }
  unused_pairs_ = unused_ & transposed(unused_);
  if (!value_gradient.defined()) return;
  // In v f(w) v^H, vectors with f(w) = 0 get no gradient, but their values' gradients tell of them.
  const Tensor noise = largest_magnitude(value_gradient.unsqueeze(-2)) * noise_of(values);
  unused_pairs_ = unused_pairs_ & (abs(gaps_between(value_gradient)) <= noise);
}

Tensor Spectrum::divide(const Tensor& x, const Tensor& divisor, const Tensor& skipped) const {
  const Tensor resolved = where(abs(divisor.detach()) <= resolution_, 0, divisor);
  return where(skipped, 0, x) / where(skipped, 1, resolved);
}

Tensor Spectrum::divide_pairs(const Tensor& x, const Tensor& divisor, bool with_diagonal) const {
  const int64_t n = values_.shape(-1);
  return divide(x, divisor, with_diagonal ? unused_pairs_ : unused_pairs_ | diagonal_mask(n, n));
}

Tensor Spectrum::divide_columns(const Tensor& x) const { return divide(x, values_, unused_); }

Tensor unless_dependent(const Tensor& gradient, const Tensor& dependence,
                        const Tensor& of_vectors) {
  // The floor serves gradients that are themselves what rounding left of a cancellation.
  const Tensor noise = maximum(largest_magnitude(of_vectors), 1) * noise_of(gradient);
  return where(largest_magnitude(dependence) > noise, NAN, gradient);
}

Tensor fold_completion(const Tensor& basis, const Tensor& gradient, int64_t count) {
  if (!gradient.defined() || basis.shape(-1) == count) return gradient;
  const Tensor rest = columns_from(basis, count);
  const Tensor of_rest = columns_from(gradient, count);
  const Tensor mixing = adjoint_times(rest.detach(), of_rest.detach());
  const Tensor folded = first_columns(gradient, count) -
                        matmul(rest, adjoint_times(of_rest, first_columns(basis, count)));
  return unless_dependent(folded, mixing - adjoint(mixing), of_rest);
}

}  // namespace oarlock
