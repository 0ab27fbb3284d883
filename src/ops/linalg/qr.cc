// The QR decomposition, and products of Householder reflections.
#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/bases.h"

namespace oarlock {
namespace {

// The results are r and q.
void infer_qr(OpCall& call) {
  const Tensor& x = call.in(0);
  check_matrices(x);
  const Vectors vectors = call.attrs.as<VectorsAttrs>().vectors;
  const int64_t inner = vectors == Vectors::kComplete ? x.shape(-2) : shorter_side(x);
  call.add_output(batch_of(x, {inner, x.shape(-1)}), x.dtype());
  if (vectors != Vectors::kNone) call.add_output(batch_of(x, {x.shape(-2), inner}), x.dtype());
}

// Beside the leading square, a wide matrix has r2 = q^H a2.
void qr_rule(Vjp& c) {
  if (c.out().numel() == 0) return c.set(0, zeros(c.shape(0), c.dtype(0)));
  const int64_t k = shorter_side(c.out());
  const Tensor q = first_columns(c.out(1), k);
  const Tensor r = first_rows(c.out(), k);
  Tensor of_q = c.g(1).defined() ? fold_completion(c.out(1), c.g(1), k) : zeros_like(q);
  const Tensor of_r = c.g().defined() ? first_rows(c.g(), k) : zeros_like(r);
  const bool is_wide = r.shape(-1) > k;
  if (is_wide) of_q = of_q + matmul(q, times_adjoint(columns_from(r, k), columns_from(of_r, k)));
  const Tensor square = first_columns(r, k);
  const Tensor inner = times_adjoint(square, first_columns(of_r, k)) - adjoint_times(of_q, q);
  const Tensor gradient =
      divide_by_adjoint_triangle(of_q + matmul(q, hermitian_from_lower(inner)), square, true);
  c.set(0, is_wide ? concat({gradient, matmul(q, columns_from(of_r, k))}, -1) : gradient);
}

const OpDef kQr{
    .name = "qr",
    .infer = infer_qr,
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {output(0) | output(1)},
    .vjp = qr_rule,
};

void check_reflections(const Tensor& x, const Tensor& tau, std::string_view op) {
  if (x.ndim() < 2 || tau.ndim() != x.ndim() - 1 || tau.shape() != batch_of(x, {tau.shape(-1)}) ||
      tau.shape(-1) > shorter_side(x)) {
    fail(ErrorKind::kAssertion, op, "tau of shape {} does not go with reflections of shape {}",
         tau.shape(), x.shape());
  }
  check_matrices(x, op);
  check_same_dtype(x, tau, op);
}

// q y or q^H y, for the square q. All reflections together are I - v t v^H, where the triangle t is
// (I + diag(tau) triu(v^H v, 1))^-1 diag(tau).
Tensor reflect(const Tensor& x, const Tensor& tau, const Tensor& y, bool by_adjoint) {
  const Tensor v = unit_lower(x, tau.shape(-1));
  const Tensor scales = tau.unsqueeze(-1);
  const Tensor triangle = scales * adjoint_times(v, v);
  const Tensor along = adjoint_times(v, y);
  return y - matmul(v, by_adjoint
                           ? conj(scales) * solve_adjoint_triangle(triangle, along, true, true)
                           : triangular_solve(triangle, scales * along, true, false, true));
}

TensorOrTuple named_qr(const Tensor& x, std::string_view mode) {
  if (mode == "r") return qr(x, QrMode::kROnly).r;
  check(mode == "reduced" || mode == "complete", "qr",
        "mode must be 'reduced', 'complete' or 'r', not '{}'", mode);
  const auto [q, r] = qr(x, mode == "reduced" ? QrMode::kReduced : QrMode::kComplete);
  return std::vector{q, r};
}

const Exports kExports{
    "linalg",
    {
        {"qr",
         &named_qr,
         "x, mode='reduced', name=None",
         kFunction | kMethod,
         "The `q` with orthonormal columns and the upper triangular `r` whose product is `x`.\n\n"
         "With `mode='complete'`, `q` is square. With 'r', only `r` is returned.",
         {.also = "tensor.qr, tensor.linalg.qr"}},
        {"householder_product",
         &householder_product,
         "x, tau, name=None",
         kFunction | kMethod,
         "The first columns of a product of Householder reflections, as many as `x` has.\n\n"
         "Reflection `i` is `I - tau[i] * v @ v^H`, where `v` has a 1 at `i`, and below that "
         "column "
         "`i` of `x`.",
         {.also = "tensor.householder_product, tensor.linalg.householder_product"}},
        {"ormqr",
         &ormqr,
         "x, tau, y, left=True, transpose=False, name=None",
         kFunction | kMethod,
         "Multiplies `y` by a product `q` of Householder reflections, or by its conjugate "
         "transpose.\n\n"
         "On the left, `q` is `householder_product(x, tau)` if `y` fits that. Otherwise it is the "
         "whole square product.",
         {.also = "tensor.ormqr, tensor.linalg.ormqr"}},
    },
};

}  // namespace

Qr qr(const Tensor& x, QrMode mode) {
  const bool needs_q = mode != QrMode::kROnly || may_be_differentiated({x});
  const Vectors vectors = mode == QrMode::kComplete ? Vectors::kComplete
                          : needs_q                 ? Vectors::kReduced
                                                    : Vectors::kNone;
  const Tensors results = apply_all(kQr, {x}, VectorsAttrs{vectors});
  return {mode == QrMode::kROnly ? Tensor() : results[1], results[0]};
}

Tensor householder_product(const Tensor& x, const Tensor& tau) {
  return as_one_op(kLinalg, x, tau, [](const Tensor& x, const Tensor& tau) {
    check_reflections(x, tau, "householder_product");
    if (x.shape(-2) < x.shape(-1)) {
      fail(ErrorKind::kAssertion, "householder_product", "the shape {} has more columns than rows",
           x.shape());
    }
    return reflect(x, tau, eye(x.shape(-2), x.shape(-1), x.dtype()), false);
  });
}

Tensor ormqr(const Tensor& x, const Tensor& tau, const Tensor& y, bool left, bool transpose) {
  return as_one_op(kLinalg, x, tau, y, [&](const Tensor& x, const Tensor& tau, const Tensor& y) {
    check_reflections(x, tau, "ormqr");
    const int64_t m = x.shape(-2);
    const int64_t k = shorter_side(x);
    const bool fits_thin = left && !transpose && y.ndim() >= 2 && y.shape(-2) == k;
    if (y.ndim() < 2 || (y.shape(left ? -2 : -1) != m && !fits_thin)) {
      fail(ErrorKind::kAssertion, "ormqr", "y of shape {} does not go with reflections of shape {}",
           y.shape(), x.shape());
    }
    check_same_dtype(x, y, "ormqr");
    if (!left) return adjoint(reflect(x, tau, adjoint(y), !transpose));
    if (transpose) return first_rows(reflect(x, tau, y, true), k);
    if (y.shape(-2) == m) return reflect(x, tau, y, false);
    return reflect(x, tau, concat({y, zeros(batch_of(y, {m - k, y.shape(-1)}), y.dtype())}, -2),
                   false);
  });
}

}  // namespace oarlock
