// The singular value decomposition, exact and randomised. See Note [Gradients that do not exist].
#include "oarlock/ops/decompositions.h"
#include "ops/linalg/bases.h"
#include "ops/linalg/low_rank.h"

namespace oarlock {
namespace {

// The results are s, u and vh.
void infer_svd(OpCall& call) {
  const Tensor& x = call.in(0);
  check_matrices(x);
  const Vectors vectors = call.attrs.as<VectorsAttrs>().vectors;
  const int64_t m = x.shape(-2);
  const int64_t n = x.shape(-1);
  const int64_t k = std::min(m, n);
  call.set_kernel_dtype(x.dtype());
  call.add_output(batch_of(x, {k}), real_dtype(x.dtype()));
  if (vectors == Vectors::kNone) return;
  call.add_output(batch_of(x, {m, vectors == Vectors::kComplete ? m : k}), x.dtype());
  call.add_output(batch_of(x, {vectors == Vectors::kComplete ? n : k, n}), x.dtype());
}

// The left or the right singular vectors, as columns.
struct Side {
  Side(const Tensor& basis, const Tensor& of_basis, int64_t count)
      : vectors(first_columns(basis, count)), gradient(fold_completion(basis, of_basis, count)) {
    if (gradient.defined()) inside = adjoint_times(vectors, gradient);
  }

  // The gradient of a rotation of the vectors among themselves.
  Tensor rotation() const {
    return inside.defined() ? inside - adjoint(inside) : zeros({}, vectors.dtype());
  }
  bool can_leave_span() const {
    return gradient.defined() && vectors.shape(-2) > vectors.shape(-1);
  }
  Tensor outside() const { return gradient - matmul(vectors, inside); }

  Tensor vectors;
  Tensor gradient;  // Undefined if none arrived, as `inside` then is.
  Tensor inside;
};

void svd_rule(Vjp& c) {
  const Tensor s = c.out();
  if (s.numel() == 0) return c.set(0, zeros(c.shape(0), c.dtype(0)));
  const Side u(c.out(1), c.g(1), s.shape(-1));
  const Side v(adjoint(c.out(2)), c.g(2).defined() ? adjoint(c.g(2)) : Tensor(), s.shape(-1));
  if (!u.gradient.defined() && !v.gradient.defined()) {
    return c.set(0, times_adjoint(u.vectors * c.g().unsqueeze(-2), v.vectors));
  }
  const Spectrum spectrum(c, s, c.g(), {u.gradient, v.gradient});
  const Tensor of_u = u.rotation();
  const Tensor of_v = v.rotation();
  const Tensor together = (of_u + of_v) * 0.5;
  // The phase between the two vectors of a value is fixed. Their common phase is free.
  const bool has_phases = is_complex(c.dtype(0));
  Tensor inner = spectrum.divide_pairs(together, gaps_between(s)) +
                 spectrum.divide_pairs((of_u - of_v) * 0.5, s.unsqueeze(-2) + s.unsqueeze(-1),
                                       has_phases && u.gradient.defined() && v.gradient.defined());
  if (c.g().defined()) inner = inner + diagonal_matrix(c.g());
  if (has_phases) {
    inner = unless_dependent(inner, diagonal_of(together).unsqueeze(-2),
                             u.gradient.defined() ? u.gradient : v.gradient);
  }
  Tensor left = matmul(u.vectors, inner);
  if (u.can_leave_span()) left = left + spectrum.divide_columns(u.outside());
  Tensor gradient = times_adjoint(left, v.vectors);
  if (v.can_leave_span()) {
    gradient = gradient + times_adjoint(u.vectors, spectrum.divide_columns(v.outside()));
  }
  c.set(0, gradient);
}

const OpDef kSvd{
    .name = "svd",
    .infer = infer_svd,
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {output(0) | output(1) | output(2)},
    .vjp = svd_rule,
};

std::vector<Tensor> svd_tuple(const Tensor& x, bool full_matrices) {
  const auto [u, s, vh] = svd(x, full_matrices);
  return {u, s, vh};
}

TensorOrTuple as_tuple(const LowRank& found) { return std::vector{found.u, found.s, found.v}; }

TensorOrTuple lowrank_tuple(const Tensor& x, std::optional<int64_t> rank, int64_t iterations,
                            const Tensor& mean) {
  check(!mean.defined() || broadcasts_to(mean.shape(), x.shape()), "svd_lowrank",
        "M does not broadcast to the shape {}", x.shape());
  return as_tuple(svd_lowrank(mean.defined() ? x - mean : x, rank, iterations));
}

TensorOrTuple pca_tuple(const Tensor& x, std::optional<int64_t> rank, bool center,
                        int64_t iterations) {
  return as_tuple(pca_lowrank(x, rank, center, iterations));
}

const Exports kExports{
    "linalg",
    {
        {"svd",
         &svd_tuple,
         "x, full_matrices=False, name=None, *, out=None -> Svd(u, s, vh)",
         kFunction,
         "The `u`, `s` and `vh` with `x = u @ diag(s) @ vh`, where `s` descends.\n\n"
         "With `full_matrices`, `u` and `vh` are completed to square matrices.",
         {.also = "tensor.svd, tensor.linalg.svd"}},
        {"svdvals",
         &svdvals,
         "x, name=None",
         kFunction,
         "The singular values, the largest first.",
         {.also = "tensor.svdvals, tensor.linalg.svdvals"}},
        {"svd_lowrank",
         &lowrank_tuple,
         "x, q=None, niter=2, M=None, name=None",
         kFunction | kMethod,
         "An approximation `u @ diag(s) @ v^H` of rank `q` to `x - M`, by random projection.\n\n"
         "`q` defaults to 6, or the shorter side. `niter` steps of the power method improve it.",
         {.also = "tensor.svd_lowrank, tensor.linalg.svd_lowrank"}},
        {"pca_lowrank",
         &pca_tuple,
         "x, q=None, center=True, niter=2, name=None",
         kFunction | kMethod,
         "`svd_lowrank` of rows less their mean. The columns of `v` are the principal directions.",
         {.also = "tensor.pca_lowrank, tensor.linalg.pca_lowrank"}},
    },
};

}  // namespace

Svd svd(const Tensor& x, bool full_matrices) {
  const Tensors results =
      apply_all(kSvd, {x}, VectorsAttrs{full_matrices ? Vectors::kComplete : Vectors::kReduced});
  return {results[1], results[0], results[2]};
}

Tensor svdvals(const Tensor& x) {
  const Vectors vectors = may_be_differentiated({x}) ? Vectors::kReduced : Vectors::kNone;
  return apply_all(kSvd, {x}, VectorsAttrs{vectors})[0];
}

LowRank svd_lowrank(const Tensor& x, std::optional<int64_t> rank, int64_t iterations) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) -> LowRank {
    check_matrices(x, "svd_lowrank");
    const bool is_whole = rank.value_or(std::min<int64_t>(6, shorter_side(x))) == shorter_side(x);
    if (is_whole && iterations >= 0) {
      const auto [u, s, vh] = svd(x);
      return {u, s, adjoint(vh)};
    }
    return low_rank_of({.rows = x.shape(-2),
                        .columns = x.shape(-1),
                        .dtype = x.dtype(),
                        .times = [&](const Tensor& y) { return matmul(x, y); },
                        .adjoint_times = [&](const Tensor& y) { return adjoint_times(x, y); }},
                       rank, iterations, "svd_lowrank");
  });
}

LowRank pca_lowrank(const Tensor& x, std::optional<int64_t> rank, bool center, int64_t iterations) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    check_matrices(x, "pca_lowrank");
    return svd_lowrank(center ? x - x.mean({-2}, true) : x, rank, iterations);
  });
}

}  // namespace oarlock
