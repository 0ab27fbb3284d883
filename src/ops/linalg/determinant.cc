// Determinants. The operands of both ops are those of a Factored.
#include <cmath>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

Tensor det_of(const Factored& a);

// scale * a^-H
Tensor scaled_inverse_adjoint(const Factored& a, const Tensor& scale) {
  const int64_t n = a.matrix.shape(-1);
  const Tensor diagonal = scale.astype(a.matrix.dtype()).unsqueeze(-1).unsqueeze(-1);
  return a.solve_adjoint(where(diagonal_mask(n, n), diagonal, 0));
}

// The gradient is the matrix of cofactors, det(a) a^-T. Cofactors are affine in each pivot, so for
// a singular matrix a negligible number can stand in for a zero pivot. The next derivative would
// then cancel to noise, so it is made NaN, through the matrix, whose values no kernel reads.
void det_rule(Vjp& c) {
  Factored a{c.in(0), c.in(1), c.in(2)};
  const int64_t n = a.matrix.shape(-1);
  if (n == 0) return c.set(0, zeros(c.shape(0), c.dtype(0)));
  const Tensor sizes = abs(diagonal_of(a.factors)).unsqueeze(-2);
  const Tensor is_zero = sizes == 0;
  const Tensor least = min(where(is_zero, 1, sizes), {-1}, true);
  const Tensor negligible = least * std::pow(epsilon_of(c.dtype(0)), 2);
  a.factors = where(diagonal_mask(n, n) & is_zero, negligible.astype(c.dtype(0)), a.factors);
  if (!c.may_fuse()) {
    a.matrix = a.matrix * where(any(is_zero, {-1}, true), NAN, ones_like(least));
  }
  c.set(0, scaled_inverse_adjoint(a, c.g() * conj(det_of(a))));
}

// The logarithm is the real part of log det, and the sign's angle is its imaginary part.
void slogdet_rule(Vjp& c) {
  const bool sign_turns = is_complex(c.dtype(0)) && c.g(0).defined();
  if (!sign_turns && !c.g(1).defined()) return c.set(0, zeros(c.shape(0), c.dtype(0)));
  Tensor scale = c.g(1);
  if (sign_turns) {
    const Tensor of_angle = imag(conj(c.out(0)) * c.g(0));
    scale = complex(scale.defined() ? scale : zeros_like(of_angle), of_angle);
  }
  c.set(0, scaled_inverse_adjoint({c.in(0), c.in(1), c.in(2)}, scale));
}

void infer_det(OpCall& call) { call.add_output(batch_shape(call.in(0)), call.in(0).dtype()); }

const OpDef kDet{
    .name = "det",
    .infer = infer_det,
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {kAllInputs},
    .vjp = det_rule,
};

const OpDef kSlogdet{
    .name = "slogdet",
    .infer =
        [](OpCall& c) {
          infer_det(c);
          c.add_output(c.out().shape(), real_dtype(c.dtype));
        },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {kAllInputs | output(0)},
    .vjp = slogdet_rule,
};

Tensor det_of(const Factored& a) { return apply(kDet, {a.matrix, a.factors, a.pivots}); }

Tensor stacked_slogdet(const Tensor& x) {
  const auto [sign, logabsdet] = slogdet(x);
  return stack({sign, logabsdet.astype(sign.dtype())});
}

std::vector<Tensor> slogdet_pair(const Tensor& x) {
  const auto [sign, logabsdet] = slogdet(x);
  return {sign, logabsdet};
}

const Exports kExports{
    "linalg",
    {
        {"det",
         &det,
         "x, name=None",
         kFunction,
         "The determinant of each square matrix.",
         {.also = "tensor.linalg.det"}},
        {"slogdet",
         &stacked_slogdet,
         "x, name=None",
         kFunction | kMethod,
         "The determinant's sign and the logarithm of its magnitude, stacked on a new first "
         "axis.\n\n"
         "A singular matrix gives 0 and -inf.",
         {.also = "tensor.slogdet, tensor.linalg.slogdet"}},
    },
};

const Exports kInternalExports{
    {"slogdet_pair", &slogdet_pair, "x -> SlogdetResult(sign, logabsdet)", kInternal,
     "The two halves of `slogdet`. The second is real."},
};

}  // namespace

Tensor det(const Tensor& x) {
  return as_one_op(kDet, x, [](const Tensor& x) {
    check_square(x, "det");
    return det_of(Factored::of(x, false));
  });
}

SignedLogarithm slogdet(const Tensor& x) {
  return as_one_op(kSlogdet, x, [](const Tensor& x) -> SignedLogarithm {
    check_square(x, "slogdet");
    const Factored a = Factored::of(x, false);
    const Tensors results = apply_all(kSlogdet, {x, a.factors, a.pivots});
    return {results[0], results[1]};
  });
}

}  // namespace oarlock
