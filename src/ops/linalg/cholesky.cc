// Cholesky's factorization. As in Paddle, its gradient is Hermitian, though one triangle is read.
#include "oarlock/ops/decompositions.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

// The operands are the factor and its gradient.
const OpDef kCholeskyGrad{
    .name = "cholesky_grad",
    .infer = infer_like_input,
    .linear_in = {input(1)},
    .tags = kLeadingBatch,
    .vjp = NoRule::kFirstOrderOnly,
};

void cholesky_rule(Vjp& c) {
  if (c.may_fuse()) return c.set(0, apply(kCholeskyGrad, {c.out(), c.g()}, c.attrs));
  const bool upper = c.attrs.as<CholeskyAttrs>().upper;
  const Tensor l = upper ? adjoint(c.out()) : c.out();
  const Tensor inner = adjoint_times(l, tril(upper ? adjoint(c.g()) : c.g()));
  const Tensor half = solve_adjoint_triangle(l, hermitian_from_lower(inner) * 0.5, false);
  c.set(0, solve_adjoint_triangle(l, adjoint(half), false));
}

const OpDef kCholesky{
    .name = "cholesky",
    .infer =
        [](OpCall& c) {
          check_square(c.in(0), {}, ErrorKind::kAssertion);
          infer_like_input(c);
        },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {output()},
    .vjp = cholesky_rule,
};

const Exports kExports{
    "tensor.linalg",
    {
        {"cholesky",
         &cholesky,
         "x, upper=False, name=None",
         kFunction | kMethod,
         "The lower triangular `l` with `x = l @ l^H`, or with `upper` its conjugate transpose.\n\n"
         "Only that triangle of `x` is read. A matrix that is not positive definite is an error.",
         {.also = "linalg.cholesky"}},
    },
};

}  // namespace

Tensor cholesky(const Tensor& x, bool upper) { return apply(kCholesky, {x}, CholeskyAttrs{upper}); }

}  // namespace oarlock
