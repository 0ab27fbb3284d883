// The LU factorization with partial pivoting.
#include "oarlock/ops/decompositions.h"
#include "oarlock/ops/indexing.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

// Element i is the row that the exchanges bring to position i, or the inverse of that permutation.
const OpDef kPermutation{
    .name = "pivots_to_permutation",
    .infer =
        [](OpCall& c) {
          const Tensor& pivots = c.in(0);
          const int64_t rows = c.attrs.as<PermutationAttrs>().rows;
          check(pivots.dtype() == kInt32, {}, "pivots must be int32, not {}", pivots.dtype());
          check(pivots.ndim() > 0 && pivots.shape(-1) <= rows, {},
                "pivots of shape {} do not go with {} rows", pivots.shape(), rows);
          Shape shape = pivots.shape();
          shape.back() = rows;
          c.add_output(shape, kInt64);
        },
    .tags = kLeadingBatch,
    .vjp = NoRule::kNotDifferentiable,
};

Tensor permutation(const Tensor& pivots, int64_t rows, bool inverted) {
  return apply(kPermutation, {pivots}, PermutationAttrs{rows, inverted}).unsqueeze(-1);
}

// Beside the leading square, a wide matrix has u2 = l^-1 a2, and a tall one l2 = a2 u^-1.
void lu_rule(Vjp& c) {
  const Tensor packed = c.out();
  const int64_t m = packed.shape(-2);
  const int64_t n = packed.shape(-1);
  const int64_t k = std::min(m, n);
  const Tensor square = first_rows(first_columns(packed, k), k);
  Tensor of_l = first_rows(first_columns(c.g(), k), k);
  Tensor of_u = of_l;
  Tensor of_rest;
  if (n > k) {
    of_rest = solve_adjoint_triangle(square, columns_from(c.g(), k), false, true);
    of_l = of_l - times_adjoint(of_rest, columns_from(packed, k));
  } else if (m > k) {
    of_rest = divide_by_adjoint_triangle(rows_from(c.g(), k), square, true);
    of_u = of_u - adjoint_times(rows_from(packed, k), of_rest);
  }
  const Tensor inner = tril(adjoint_times(unit_lower(square, k), of_l), -1) +
                       triu(times_adjoint(of_u, triu(square)));
  Tensor gradient =
      divide_by_adjoint_triangle(solve_adjoint_triangle(square, inner, false, true), square, true);
  if (m != n) gradient = concat({gradient, of_rest}, n > k ? -1 : -2);
  c.set(0, pivoted(gradient, c.out(1), true));
}

const OpDef kLu{
    .name = "lu",
    .infer =
        [](OpCall& c) {
          const Tensor& x = c.in(0);
          check_matrices(x);
          check(x.shape(-2) <= INT32_MAX, {}, "int32 pivots cannot count {} rows", x.shape(-2));
          infer_like_input(c);
          c.add_output(batch_of(x, {shorter_side(x)}), kInt32);
          c.add_output(batch_shape(x), kInt32);
        },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .first_auxiliary_output = 1,
    .saves = {output(0) | output(1)},
    .vjp = lu_rule,
};

TensorOrTuple lu_tuple(const Tensor& x, bool pivot, bool get_infos) {
  check(pivot, "lu", "pivot=False is not supported");
  const auto [factors, pivots, info] = lu(x);
  return get_infos ? std::vector{factors, pivots, info} : std::vector{factors, pivots};
}

TensorOrTuple unpack_tuple(const Tensor& factors, const Tensor& pivots, bool wants_triangles,
                           bool wants_permutation) {
  const auto [p, l, u] = lu_unpack(factors, pivots);
  const auto if_wanted = [](bool wanted, const Tensor& x) {
    return wanted ? x : zeros({0}, x.dtype());
  };
  return std::vector{if_wanted(wants_permutation, p), if_wanted(wants_triangles, l),
                     if_wanted(wants_triangles, u)};
}

const Exports kExports{
    "linalg",
    {
        {"lu",
         &lu_tuple,
         "x, pivot=True, get_infos=False, name=None",
         kFunction | kMethod,
         "The LU factorization: both triangles in one matrix, and the pivots.\n\n"
         "Step `i` exchanged row `i` with row `pivots[i] - 1`. `get_infos` adds the position of "
         "the "
         "first zero pivot, counted from 1, or 0 if there is none.",
         {.also = "tensor.lu, tensor.linalg.lu"}},
        {"lu_unpack",
         &unpack_tuple,
         "x, y, unpack_ludata=True, unpack_pivots=True, name=None",
         kFunction | kMethod,
         "The `p`, `l` and `u` whose product is the matrix, from the two results of `lu`.\n\n"
         "Those that are not asked for are empty.",
         {.also = "tensor.lu_unpack, tensor.linalg.lu_unpack"}},
    },
};

}  // namespace

LuFactors lu(const Tensor& x) {
  const Tensors results = apply_all(kLu, {x}, LuAttrs{false});
  return {results[0], results[1], results[2]};
}

Factored Factored::of(const Tensor& x, bool refuses_singular) {
  const Tensors results = apply_all(kLu, {x.detach()}, LuAttrs{refuses_singular});
  return {x, results[0], results[1]};
}

Tensor pivoted(const Tensor& x, const Tensor& pivots, bool inverted) {
  const Tensor rows = permutation(pivots, x.shape(-2), inverted);
  const Tensor source = with_batch(x, broadcast_shapes(batch_shape(x), batch_shape(rows)));
  return take_along_axis(source, rows.expand(source.shape()), -2, false);
}

Plu lu_unpack(const Tensor& factors, const Tensor& pivots) {
  return as_one_op(kLinalg, factors, [&](const Tensor& factors) -> Plu {
    check_matrices(factors, "lu_unpack");
    const int64_t m = factors.shape(-2);
    const int64_t k = shorter_side(factors);
    check(pivots.shape() == batch_of(factors, {k}), "lu_unpack",
          "pivots of shape {} do not go with factors of shape {}", pivots.shape(), factors.shape());
    return {(permutation(pivots, m, true) == arange(m)).astype(factors.dtype()),
            unit_lower(factors, k), triu(first_rows(factors, k))};
  });
}

}  // namespace oarlock
