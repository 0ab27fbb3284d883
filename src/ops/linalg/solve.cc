// Square linear systems.
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

void infer_solution(OpCall& call) {
  const Tensor& a = call.in(0);
  const Tensor& b = call.in(1);
  check_square(a);
  check_right_sides(a, b);
  check(batch_shape(a) == batch_shape(b), {}, "the batches of {} and {} differ", a.shape(),
        b.shape());
  call.add_output(b.shape(), b.dtype());
}

// A band of -left right^T, for batches of tiny real matrices.
const OpDef kSolveMatrixGrad{
    .name = "solve_matrix_grad",
    .infer =
        [](OpCall& c) {
          const Tensor& left = c.in(0);
          c.add_output(batch_of(left, {left.shape(-2), left.shape(-2)}), left.dtype());
        },
    .linear_in = kBilinear,
    .tags = kLeadingBatch,
    .vjp = NoRule::kFirstOrderOnly,
};

constexpr int64_t kLastDiagonal = INT32_MAX;

// The gradient of the diagonals of the matrix that were read, given that of the right-hand sides.
Tensor matrix_gradient(const Vjp& c, const Tensor& of_b, BandAttrs band) {
  const bool is_transposed = c.attrs.as<SolveAttrs>().transposed;
  const Tensor left = is_transposed ? conj(c.out()) : of_b;
  const Tensor right = is_transposed ? conj(of_b) : c.out();
  if (c.may_fuse() && !is_complex(left.dtype()) && left.ndim() > 2 && left.numel() > 0 &&
      std::max(left.shape(-2), left.shape(-1)) <= kLongestTinySide) {
    return apply(kSolveMatrixGrad, {left, right}, band);
  }
  const Tensor whole = times_adjoint(-left, right);
  if (band.lowest >= 0) return triu(whole, band.lowest);
  return band.highest <= 0 ? tril(whole, band.highest) : whole;
}

void triangular_rule(Vjp& c) {
  const auto [is_transposed, upper, unit] = c.attrs.as<SolveAttrs>();
  const Tensor of_b = triangular_solve(conj(c.in(0)), c.g(), upper, !is_transposed, unit);
  const BandAttrs read = upper ? BandAttrs{unit, kLastDiagonal} : BandAttrs{-kLastDiagonal, -unit};
  if (c.needs(0)) c.set(0, matrix_gradient(c, of_b, read));
  if (c.needs(1)) c.set(1, of_b);
}

const OpDef kTriangularSolve{
    .name = "triangular_solve",
    .infer = infer_solution,
    .linear_in = {input(1)},
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {input(0) | output(), input(0)},
    .vjp = triangular_rule,
};

void solve_rule(Vjp& c) {
  const Factored conjugate{conj(c.in(0)), conj(c.in(2)), c.in(3)};
  const Tensor of_b = conjugate.solve(c.g(), !c.attrs.as<SolveAttrs>().transposed);
  if (c.needs(0)) c.set(0, matrix_gradient(c, of_b, {-kLastDiagonal, kLastDiagonal}));
  if (c.needs(1)) c.set(1, of_b);
}

// The operands are the matrix, the right-hand sides, the factors and the pivots.
constexpr ValueSet kFactored = input(0) | input(2) | input(3);
const OpDef kSolve{
    .name = "solve",
    .infer = infer_solution,
    .linear_in = {input(1)},
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {kFactored | output(), kFactored},
    .vjp = solve_rule,
};

// Puts an operand that goes with the matrix into the batch that the op runs on.
using Rebatch = FunctionRef<Tensor(const Tensor& operand, int item_rank)>;

// Broadcasts the batches. A lone matrix instead gets all the right-hand sides as columns, so that
// it is read once, and its gradient is one product.
Tensor solve_broadcasting(const Tensor& a, const Tensor& b, std::string_view op,
                          FunctionRef<Tensor(Rebatch, const Tensor& b)> run) {
  check_square(a, op);
  check_right_sides(a, b, op);
  const Shape own = batch_shape(a);
  const Shape batch = broadcast_shapes(own, batch_shape(b), op);
  const Tensor sides = with_batch(b, batch);
  if (own == batch || sides.numel() == 0 || product(own, 0, own.size()) != 1) {
    return run([&](const Tensor& x, int rank) { return with_batch(x, batch, rank); }, sides);
  }
  const auto alone = [](const Tensor& x, int rank) {
    return reshape_exactly(x, {x.shape().end() - rank, x.shape().end()});
  };
  const Tensor rows_first = moveaxis(sides, -2, 0);
  const int64_t n = a.shape(-1);
  const Tensor x = run(alone, reshape_exactly(rows_first, {n, sides.numel() / n}));
  return moveaxis(reshape_exactly(x, rows_first.shape()), 0, -2);
}

Tensor identity_like(const Tensor& x) { return eye(x.shape(-1), {}, x.dtype()); }

Tensor named_lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots,
                      std::string_view trans) {
  check(trans == "N" || trans == "T" || trans == "C", "lu_solve",
        "trans must be 'N', 'T' or 'C', not '{}'", trans);
  return lu_solve(b, factors, pivots,
                  trans == "N"   ? Transposition::kNone
                  : trans == "T" ? Transposition::kTranspose
                                 : Transposition::kAdjoint);
}

const Exports kExports{
    "linalg",
    {
        {"solve",
         &solve,
         "x|A, y|B, left=True, name=None, *, out=None",
         kFunction | kMethod,
         "The solution of `x @ out = y`, or without `left` of `out @ x = y`.\n\n"
         "`y` holds vectors if it has one axis, or the shape of `x` without its last axis. A "
         "singular matrix is an error.",
         {.also = "tensor.solve, tensor.linalg.solve"}},
        {"triangular_solve",
         &triangular_solve,
         "x, y, upper=True, transpose=False, unitriangular=False, name=None",
         kFunction,
         "The solution of `x @ out = y`, for which only one triangle of `x` is read.\n\n"
         "`transpose` solves with the transpose of that triangle, and `unitriangular` takes its "
         "diagonal to be ones.",
         {.also = "tensor.linalg.triangular_solve"}},
        {"cholesky_solve",
         &cholesky_solve,
         "x, y, upper=False, name=None",
         kFunction | kMethod,
         "The solution of `a @ out = x`, where `y` is the Cholesky factor of `a`.",
         {.also = "tensor.cholesky_solve, tensor.linalg.cholesky_solve"}},
        {"cholesky_inverse",
         &cholesky_inverse,
         "x, upper=False, name=None",
         kFunction | kMethod,
         "The inverse of the matrix whose Cholesky factor is `x`.",
         {.also = "tensor.cholesky_inverse, tensor.linalg.cholesky_inverse"}},
        {"lu_solve",
         &named_lu_solve,
         "b, lu, pivots, trans='N', name=None",
         kFunction,
         "The solution of `a @ out = b`, given what `lu(a)` returns.\n\n"
         "`trans='T'` solves with the transpose of `a`, and 'C' with its conjugate transpose.",
         {.also = "tensor.lu_solve, tensor.linalg.lu_solve"}},
    },
};

const Exports kMathExports{
    "tensor.math",
    {
        {"inverse",
         &inverse,
         "x, name=None",
         kFunction | kMethod,
         "The inverse of each square matrix. A singular one is an error.",
         {.also = "linalg.inv"}},
    },
};

}  // namespace

Tensor Factored::solve(const Tensor& b, bool transpose) const {
  return solve_broadcasting(matrix, b, "solve", [&](Rebatch rebatch, const Tensor& sides) {
    return apply(kSolve, {rebatch(matrix, 2), sides, rebatch(factors, 2), rebatch(pivots, 1)},
                 SolveAttrs{transpose});
  });
}

Tensor Factored::solve_adjoint(const Tensor& b) const {
  return Factored{conj(matrix), conj(factors), pivots}.solve(b, true);
}

Tensor solve(const Tensor& a, const Tensor& b, bool left) {
  return as_one_op(kLinalg, a, b, [&](const Tensor& a, const Tensor& b) {
    check_square(a, "solve");
    check(b.ndim() >= (left ? 1 : 2), "solve", "the right-hand side has too few axes: {}",
          b.shape());
    const bool is_vector = left && (b.ndim() == 1 || b.shape() == batch_of(a, {a.shape(-1)}));
    const Tensor sides = is_vector ? b.unsqueeze(-1) : left ? b : transposed(b);
    check_right_sides(a, sides, "solve");
    const Tensor x = Factored::of(a, true).solve(sides, !left);
    return is_vector ? x.squeeze({-1}) : left ? x : transposed(x);
  });
}

Tensor inverse(const Tensor& x) {
  return as_one_op(kLinalg, x, [](const Tensor& x) {
    check_square(x, "inverse");
    return Factored::of(x, true).solve(identity_like(x));
  });
}

Tensor triangular_solve(const Tensor& a, const Tensor& b, bool upper, bool transpose,
                        bool unitriangular) {
  const SolveAttrs attrs{transpose, upper, unitriangular};
  return as_one_op(kTriangularSolve, a, b, [&](const Tensor& a, const Tensor& b) {
    return solve_broadcasting(a, b, "triangular_solve", [&](Rebatch rebatch, const Tensor& sides) {
      return apply(kTriangularSolve, {rebatch(a, 2), sides}, attrs);
    });
  });
}

Tensor solve_adjoint_triangle(const Tensor& a, const Tensor& b, bool upper, bool unit) {
  return triangular_solve(conj(a), b, upper, true, unit);
}

Tensor divide_by_adjoint_triangle(const Tensor& b, const Tensor& a, bool upper) {
  return transposed(triangular_solve(conj(a), transposed(b), upper));
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  if (upper) return triangular_solve(factor, solve_adjoint_triangle(factor, b, true), true);
  return solve_adjoint_triangle(factor, triangular_solve(factor, b, false), false);
}

Tensor cholesky_inverse(const Tensor& factor, bool upper) {
  return as_one_op(kLinalg, factor, [&](const Tensor& factor) {
    check_square(factor, "cholesky_inverse");
    // An upper triangle is its own LU factorization, so `inverse` only adds the test for zeros.
    const Tensor root = inverse(triu(upper ? factor : adjoint(factor)));
    return times_adjoint(root, root);
  });
}

Tensor lu_solve(const Tensor& b, const Tensor& factors, const Tensor& pivots,
                Transposition transposition) {
  check_square(factors, "lu_solve");
  check(b.ndim() >= 2 && b.shape(-2) == factors.shape(-1), "lu_solve",
        "right-hand sides of shape {} do not go with factors of shape {}", b.shape(),
        factors.shape());
  check(pivots.ndim() > 0 && pivots.shape(-1) == factors.shape(-1), "lu_solve",
        "pivots of shape {} do not go with factors of shape {}", pivots.shape(), factors.shape());
  if (transposition == Transposition::kNone) {
    const Tensor y = triangular_solve(factors, pivoted(b, pivots, false), false, false, true);
    return triangular_solve(factors, y, true);
  }
  const Tensor a = transposition == Transposition::kAdjoint ? conj(factors) : factors;
  const Tensor y = triangular_solve(a, b, true, true);
  return pivoted(triangular_solve(a, y, false, true, true), pivots, true);
}

}  // namespace oarlock
