// Eigenvalues and eigenvectors. See Note [Gradients that do not exist] in bases.h.
#include <cmath>

#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "ops/linalg/bases.h"

namespace oarlock {
namespace {

void add_eigensystem(OpCall& call, DType of_values, DType of_vectors) {
  const Tensor& x = call.in(0);
  check_square(x);
  call.set_kernel_dtype(x.dtype());
  call.add_output(batch_of(x, {x.shape(-1)}), of_values);
  if (call.attrs.as<VectorsAttrs>().vectors != Vectors::kNone)
    call.add_output(x.shape(), of_vectors);
}

// As in Paddle, the gradient is Hermitian, though one triangle is read.
void eigh_rule(Vjp& c) {
  const Tensor v = c.out(1);
  if (v.numel() == 0) return c.set(0, zeros_like(v));
  if (!c.g(1).defined()) return c.set(0, times_adjoint(v * c.g().unsqueeze(-2), v));
  const Tensor w = c.out();
  const Tensor turns = adjoint_times(v, c.g(1));
  Tensor inner =
      Spectrum(c, w, c.g(), {c.g(1)}).divide_pairs((turns - adjoint(turns)) * 0.5, gaps_between(w));
  if (c.g().defined()) inner = inner + diagonal_matrix(c.g());
  if (is_complex(v.dtype())) {
    inner = unless_dependent(inner, imag(diagonal_of(turns)).unsqueeze(-2), c.g(1));
  }
  c.set(0, times_adjoint(matmul(v, inner), v));
}

const OpDef kEigh{
    .name = "eigh",
    .infer = [](OpCall& c) { add_eigensystem(c, real_dtype(c.in(0).dtype()), c.in(0).dtype()); },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {output(0) | output(1)},
    .vjp = eigh_rule,
};

// The part of the gradient, in the basis of eigenvectors, that comes from those vectors.
Tensor through_eigenvectors(const Vjp& c, const Tensor& w, const Tensor& v) {
  const Tensor turns = adjoint_times(v, c.g(1));
  const Tensor along = diagonal_of(turns).unsqueeze(-2);
  // Each vector keeps its length.
  const Tensor across = turns - adjoint_times(v, v) * real(along);
  const Tensor inner = Spectrum(c, w, c.g(), {c.g(1)}).divide_pairs(across, conj(gaps_between(w)));
  // A real eigenvalue of a real matrix has a real vector, whose phase is not free.
  const Tensor phases =
      is_complex(c.dtype(0)) ? imag(along) : where(imag(w).unsqueeze(-2) == 0, 0, imag(along));
  return unless_dependent(inner, phases, c.g(1));
}

void eig_rule(Vjp& c) {
  const Tensor v = c.out(1);
  if (v.numel() == 0) return c.set(0, zeros(c.shape(0), c.dtype(0)));
  Tensor inner = c.g().defined() ? diagonal_matrix(c.g()) : zeros_like(v);
  if (c.g(1).defined()) inner = inner + through_eigenvectors(c, c.out(), v);
  const Factored basis = Factored::of(v, false);
  // Where the vectors are parallel the matrix is defective, and its eigenvalues move like roots.
  const Tensor is_defective =
      abs(diagonal_of(basis.factors)).unsqueeze(-2).min({-1}, true) <= 8 * epsilon_of(v.dtype());
  const Tensor gradient = where(is_defective, NAN, basis.solve_adjoint(times_adjoint(inner, v)));
  c.set(0, is_complex(c.dtype(0)) ? gradient : real(gradient));
}

const OpDef kEig{
    .name = "eig",
    .infer =
        [](OpCall& c) {
          const DType dtype = real_dtype(c.in(0).dtype()) == kFloat32 ? kComplex64 : kComplex128;
          add_eigensystem(c, dtype, dtype);
        },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {output(0) | output(1)},
    .vjp = eig_rule,
};

Eigensystem eigensystem(const OpDef& op, const Tensor& x, bool upper) {
  const Tensors results = apply_all(op, {x}, VectorsAttrs{Vectors::kReduced, upper});
  return {results[0], results[1]};
}

// The rules read the vectors.
Tensor eigenvalues(const OpDef& op, const Tensor& x, bool upper) {
  const Vectors vectors = may_be_differentiated({x}) ? Vectors::kReduced : Vectors::kNone;
  return apply_all(op, {x}, VectorsAttrs{vectors, upper})[0];
}

bool is_upper(std::string_view uplo) {
  check(uplo == "L" || uplo == "U", {}, "UPLO must be 'L' or 'U', not '{}'", uplo);
  return uplo == "U";
}

TensorOrTuple as_tuple(const Eigensystem& found) {
  return std::vector{found.values, found.vectors};
}

const Exports kExports{
    "linalg",
    {
        {"eigh",
         +[](const Tensor& x, std::string_view uplo) { return as_tuple(eigh(x, is_upper(uplo))); },
         "x, UPLO='L', name=None",
         kFunction,
         "The ascending eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors as "
         "columns.\n\nOnly the lower triangle is read, or with `UPLO='U'` the upper one.",
         {.also = "tensor.eigh, tensor.linalg.eigh"}},
        {"eig",
         +[](const Tensor& x) { return as_tuple(eig(x)); },
         "x, name=None",
         kFunction | kMethod,
         "The complex eigenvalues of any square matrix, and its eigenvectors as columns of length "
         "1.",
         {.also = "tensor.eig, tensor.linalg.eig"}},
        {"eigvals",
         &eigvals,
         "x, name=None",
         kFunction | kMethod,
         "The complex eigenvalues of any square matrix.",
         {.also = "tensor.eigvals, tensor.linalg.eigvals"}},
    },
};

const Exports kTopLevelExports{
    "tensor.linalg",
    {
        {"eigvalsh",
         +[](const Tensor& x, std::string_view uplo) { return eigvalsh(x, is_upper(uplo)); },
         "x, UPLO='L', name=None",
         kFunction | kMethod,
         "The ascending eigenvalues of a symmetric or Hermitian matrix, as `eigh` gives them.",
         {.also = "linalg.eigvalsh"}},
    },
};

}  // namespace

Eigensystem eigh(const Tensor& x, bool upper) { return eigensystem(kEigh, x, upper); }
Tensor eigvalsh(const Tensor& x, bool upper) { return eigenvalues(kEigh, x, upper); }
Eigensystem eig(const Tensor& x) { return eigensystem(kEig, x, false); }
Tensor eigvals(const Tensor& x) { return eigenvalues(kEig, x, false); }

}  // namespace oarlock
