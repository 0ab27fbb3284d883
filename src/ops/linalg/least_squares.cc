// What depends on a matrix's numerical rank: matrix_rank, pinv and lstsq.
#include <algorithm>

#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/reduce/logic.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

// The derivative at constant rank. Unlike that of the SVD, it allows repeated singular values.
void pseudoinverse_rule(Vjp& c) {
  const Tensor a = c.in(0);
  const Tensor p = c.out();
  Tensor gradient = -adjoint_times(p, times_adjoint(c.g(), p));
  const Tensor columns = adjoint_times(c.g(), times_adjoint(p, p));
  gradient = gradient + (columns - matmul(a, matmul(p, columns)));
  const Tensor rows = adjoint_times(p, times_adjoint(p, c.g()));
  c.set(0, gradient + (rows - matmul(rows, matmul(p, a))));
}

// The operands are the matrix and its pseudoinverse from outside the graph.
const OpDef kPseudoinverse{
    .name = "pseudoinverse",
    .infer = [](OpCall& c) { c.add_output(c.in(1).shape(), c.in(1).dtype()); },
    .tags = kLeadingBatch,
    .saves = {input(0) | output()},
    .vjp = pseudoinverse_rule,
};

// Singular values below this share of the largest are rounding errors.
double noise_level(const Tensor& x) {
  return static_cast<double>(std::max(x.shape(-2), x.shape(-1))) * epsilon_of(x.dtype());
}

// A number, or one for each matrix, shaped to meet its singular values.
Tensor tolerance(const Operand& given, const Tensor& x, std::string_view op) {
  const DType own = given.is_tensor() ? given.tensor().dtype() : given.scalar().dtype();
  check_type(!is_complex(own), op, "a tolerance must be real");
  const DType dtype = real_dtype(x.dtype());
  if (!given.is_tensor()) return full({1}, given.scalar(), dtype);
  return given.tensor().detach().astype(dtype).unsqueeze(-1);
}

Tensor largest_of(const Tensor& sizes) {
  return sizes.shape(-1) > 0 ? sizes.max({-1}, true) : sizes.sum({-1}, true);
}

// The pseudoinverse as the factors right diag(inverted) left^H.
class Pseudoinverse {
 public:
  Pseudoinverse(const Tensor& x, const Operand& rcond, bool hermitian, std::string_view op)
      : matrix_(x),
        // If only rounding errors are cut off, the rank counts as constant. Otherwise the gradient
        // must follow the values that are dropped, which only the decomposition's own rule does.
        has_own_rule_(!rcond.is_tensor() &&
                      rcond.scalar().to_double() <= std::max(noise_level(x), 1e-15)) {
    const Tensor source = has_own_rule_ ? x.detach() : x;
    if (hermitian) {
      const auto [w, v] = eigh(source);
      values_ = w;
      left_ = right_ = v;
    } else {
      const auto [u, s, vh] = svd(source);
      values_ = s;
      left_ = u;
      right_ = adjoint(vh);
    }
    const Tensor sizes = abs(values_.detach());
    kept_ = (sizes > tolerance(rcond, x, op) * largest_of(sizes)) & (sizes > 0);
    inverted_ = where(kept_, 1 / where(kept_, values_, 1), 0);
  }

  Tensor matrix() const {
    const Tensor values = times_adjoint(right_ * inverted_.unsqueeze(-2), left_);
    return needs_rule() ? apply(kPseudoinverse, {matrix_, values}) : values;
  }

  // Applying the factors in turn leaves a smaller residual than their product does.
  Tensor times(const Tensor& b) const {
    const Tensor sides = needs_rule() ? b.detach() : b;
    Tensor x = matmul(right_, inverted_.unsqueeze(-1) * adjoint_times(left_, sides));
    if (!needs_rule()) return x;
    const Tensor differentiable = matmul(matrix(), b);
    return x + (differentiable - differentiable.detach());
  }

  const Tensor& kept() const { return kept_; }
  Tensor singular_values() const { return needs_rule() ? svdvals(matrix_) : values_; }

 private:
  bool needs_rule() const { return has_own_rule_ && may_be_differentiated({matrix_}); }

  Tensor matrix_;
  bool has_own_rule_;
  Tensor values_;
  Tensor left_;
  Tensor right_;
  Tensor kept_;
  Tensor inverted_;
};

// For full rank. A wide matrix gets the solution of least length.
Tensor solve_by_qr(const Tensor& a, const Tensor& b) {
  const bool is_wide = a.shape(-2) < a.shape(-1);
  const auto [q, r] = qr(is_wide ? adjoint(a) : a);
  if (is_wide) return matmul(q, solve_adjoint_triangle(r, b, true));
  // The triangle is its own LU factorization, so `solve` only adds the test for a zero pivot.
  return Factored::of(r, true).solve(adjoint_times(q, b));
}

Tensor squared_residuals(const Tensor& a, const Tensor& b, const Tensor& x) {
  const Tensor misfit = matmul(a, x) - b;
  return real(misfit * conj(misfit)).sum({-2});
}

Tensor rank_by_any_tolerance(const Tensor& x, const std::optional<Operand>& tol, bool hermitian,
                             const std::optional<Operand>& atol,
                             const std::optional<Operand>& rtol) {
  if (!tol) return matrix_rank(x, hermitian, atol, rtol);
  check(!atol && !rtol, "matrix_rank", "give `tol`, or `atol` and `rtol`, but not both");
  return matrix_rank(x, hermitian, tol, Operand(0));
}

TensorOrTuple lstsq_tuple(const Tensor& a, const Tensor& b, std::optional<double> rcond,
                          std::optional<std::string_view> driver) {
  constexpr std::string_view kDrivers[] = {"gels", "gelsy", "gelsd", "gelss"};
  const auto* found = std::ranges::find(kDrivers, driver.value_or("gelsy"));
  check(found != std::end(kDrivers), "lstsq",
        "driver must be 'gels', 'gelsy', 'gelsd' or 'gelss', not '{}'", driver.value_or(""));
  const auto [x, residuals, rank, values] =
      lstsq(a, b, rcond, static_cast<LstsqDriver>(found - kDrivers));
  return std::vector{x, residuals, rank, values};
}

const Exports kExports{
    "linalg",
    {
        {"pinv",
         &pinv,
         "x, rcond=1e-15, hermitian=False, name=None",
         kFunction | kMethod,
         "The Moore-Penrose pseudoinverse.\n\n"
         "Singular values up to `rcond` times the largest count as zero. With `hermitian`, only "
         "the "
         "lower triangle is read.",
         {.also = "tensor.pinv, tensor.linalg.pinv"}},
        {"matrix_rank",
         &rank_by_any_tolerance,
         "x, tol=None, hermitian=False, atol=None, rtol=None, name=None",
         kFunction,
         "How many singular values are above a tolerance.\n\n"
         "That is `tol`, or the larger of `atol` and `rtol` times the largest value. `rtol` "
         "defaults to the longer side times the dtype's epsilon, or to 0 beside a positive `atol`.",
         {.also = "tensor.linalg.matrix_rank"}},
        {"lstsq",
         &lstsq_tuple,
         "x, y, rcond=None, driver=None, name=None",
         kFunction | kMethod,
         "The shortest `out` that minimises the norm of `x @ out - y`, its squared residuals, and "
         "the rank and singular values of `x`.\n\n"
         "The driver 'gels' assumes full rank, and gives no rank. The default, 'gelsy', gives no "
         "residuals, and only 'gelsd' and 'gelss' give singular values. Residuals also need tall "
         "matrices of full rank. What is not given is empty.",
         {.also = "tensor.lstsq, tensor.linalg.lstsq"}},
    },
};

}  // namespace

Tensor matrix_rank(const Tensor& x, bool hermitian, const std::optional<Operand>& atol,
                   const std::optional<Operand>& rtol) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    check_matrices(x, "matrix_rank");
    const Tensor sizes = hermitian ? abs(eigvalsh(x.detach())) : svdvals(x.detach());
    const Tensor absolute = tolerance(atol.value_or(0), x, "matrix_rank");
    Tensor relative = tolerance(rtol.value_or(noise_level(x)), x, "matrix_rank");
    if (!rtol) relative = where(absolute > 0, 0, relative);
    return (sizes > maximum(absolute, relative * largest_of(sizes))).sum({-1});
  });
}

Tensor pinv(const Tensor& x, const Operand& rcond, bool hermitian) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    hermitian ? check_square(x, "pinv") : check_matrices(x, "pinv");
    return Pseudoinverse(hermitian ? hermitian_from_lower(x) : x, rcond, hermitian, "pinv")
        .matrix();
  });
}

LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rcond,
                   LstsqDriver driver) {
  return as_one_op(kLinalg, a, b, [&](const Tensor& a, const Tensor& b) {
    check_matrices(a, "lstsq");
    check_right_sides(a, b, "lstsq");
    const auto nothing = [&] { return zeros({0}, real_dtype(a.dtype())); };
    LeastSquares found{{}, nothing(), zeros({0}, kInt64), nothing()};
    bool has_residuals = a.shape(-2) > a.shape(-1) && driver != LstsqDriver::kGelsy;
    if (driver == LstsqDriver::kGels) {
      found.solution = solve_by_qr(a, b);
    } else {
      // As in LAPACK, a negative `rcond` stands for the machine's precision.
      const double cutoff = rcond.value_or(noise_level(a));
      const Pseudoinverse p(a, cutoff < 0 ? epsilon_of(a.dtype()) : cutoff, false, "lstsq");
      found.solution = p.times(b);
      found.rank = p.kept().sum({-1}).astype(kInt32);
      if (driver != LstsqDriver::kGelsy) found.singular_values = p.singular_values();
      has_residuals = has_residuals && all(p.kept()).item<bool>();
    }
    if (has_residuals) found.residuals = squared_residuals(a, b, found.solution);
    return found;
  });
}

}  // namespace oarlock
