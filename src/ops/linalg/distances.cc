// Distances between rows.
#include "oarlock/ops/distances.h"

#include <cmath>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/activation.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "op/attrs/distance.h"
#include "ops/autocast/one_op.h"
#include "ops/elementwise/promotion.h"
#include "ops/floating.h"

namespace oarlock {
namespace {

Tensor flipped(const Tensor& x) { return swapaxes(x, -1, -2); }

const OpDef kCdistGrad{
    .name = "cdist_grad",
    .infer = infer_like_input,
    .vjp = NoRule::kFirstOrderOnly,
};

// The derivative of a p-norm by each of its elements.
Tensor slope(const Tensor& difference, const Tensor& distance, double p) {
  if (p == 0) return zeros_like(difference);
  if (p == 1) return sign(difference);
  if (std::isinf(p)) return where(abs(difference) == distance, sign(difference), 0);
  const Tensor ratio = difference / where(distance == 0, 1, distance);
  return p == 2 ? ratio : sign(ratio) * pow(where(ratio == 0, 1, abs(ratio)), p - 1);
}

// Only the fused op does without a tensor of all the differences.
Tensor gradient_of_rows(const Vjp& c, const Tensor& rows, const Tensor& columns,
                        const Tensor& distances, const Tensor& g) {
  const double p = c.attrs.as<DistanceAttrs>().p;
  if (c.may_fuse() && p == 0) return zeros_like(rows);
  if (c.may_fuse()) return apply(kCdistGrad, {rows, columns, distances, g}, c.attrs);
  const Tensor difference = unsqueeze(rows, {3}) - unsqueeze(columns, {1});
  return sum(unsqueeze(g, {2}) * slope(difference, unsqueeze(distances, {2}), p), {3});
}

void cdist_rule(Vjp& c) {
  if (c.needs(0)) c.set(0, gradient_of_rows(c, c.in(0), c.in(1), c.out(), c.g()));
  if (!c.needs(1)) return;
  c.set(1, flipped(gradient_of_rows(c, flipped(c.in(1)), flipped(c.in(0)), flipped(c.out()),
                                    flipped(c.g()))));
}

const OpDef kCdist{
    .name = "cdist",
    .infer =
        [](OpCall& call) {
          const Shape& rows = call.in(0).shape();
          call.add_output({rows[0], rows[1], call.in(1).shape(2)}, call.in(0).dtype());
        },
    .samples = kAllInputs,
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {kAllInputs | output(), kAllInputs | output()},
    .vjp = cdist_rule,
};

int64_t pair_count(int64_t rows) { return checked_multiply(rows, rows - 1, "pdist") / 2; }

// [1, n, n]: the number of each pair, counted from 1, on both sides of a diagonal of zeros.
Tensor pair_numbers(int64_t n, Place place) {
  const Tensor row = arange(n).to(place);
  const Tensor column = unsqueeze(row, {1});
  const Tensor above = triu(floor_divide(column * (2 * n - 3 - column), 2) + row, 1);
  return unsqueeze(above + flipped(above), {0});
}

// Input 1 is only input 0 in another order, so all of the gradient goes to that.
void pdist_rule(Vjp& c) {
  const Tensor rows = unsqueeze(c.in(0), {0});
  const Tensor numbers = pair_numbers(rows.shape(1), rows.place());
  const Tensor zero = zeros({1}, rows.dtype()).to(rows.place());
  const auto as_square = [&](const Tensor& pairs) { return take(concat({zero, pairs}), numbers); };
  c.set(0, squeeze(gradient_of_rows(c, rows, flipped(rows), as_square(c.out()), as_square(c.g())),
                   {0}));
}

const OpDef kPdist{
    .name = "pdist",
    .infer =
        [](OpCall& call) {
          call.add_output({pair_count(call.in(0).shape(0))}, call.in(0).dtype());
        },
    .amp = {AmpClass::kFloat32AtO1},
    .saves = {input(0) | output()},
    .vjp = pdist_rule,
};

// The root of what is positive, and else zero. Rounding may leave a square below zero.
const OpDef kRootOfSquare{
    .name = "root_of_square",
    .saves = {output()},
    .vjp =
        [](Vjp& c) {
          const Tensor is_zero = c.out() == 0;
          c.set(0, where(is_zero, 0, c.g()) / where(is_zero, 1, c.out() * 2));
        },
};

// |x|^2 - 2 x.y + |y|^2 is one product, of rows with two more elements.
Tensor euclidean_by_product(const Tensor& x, const Tensor& y) {
  const Tensor x_squared = sum(square(x), {-1}, true);
  const Tensor y_squared = sum(square(y), {-1}, true);
  const Tensor squares = matmul(concat({x * -2, x_squared, ones_like(x_squared)}, -1),
                                concat({y, ones_like(y_squared), y_squared}, -1), false, true);
  if (is_transformed()) {
    const Tensor is_zero = squares <= 0;
    return where(is_zero, 0, sqrt(where(is_zero, 1, squares)));
  }
  Tensor distances = sqrt(relu(make_alias(squares)));
  attach_rule(kRootOfSquare, {squares}, {}, distances);
  return distances;
}

void check_order(double p, std::string_view op) {
  check(p >= 0, op, "p={} is not zero or more", p);
}

Tensor cdist_by_name(const Tensor& x, const Tensor& y, double p, std::string_view mode) {
  if (mode == "use_mm_for_euclid_dist") return cdist(x, y, p, DistanceByProduct::kAlways);
  if (mode == "donot_use_mm_for_euclid_dist") return cdist(x, y, p, DistanceByProduct::kNever);
  check(mode == "use_mm_for_euclid_dist_if_necessary", "cdist",
        "compute_mode is 'use_mm_for_euclid_dist', 'donot_use_mm_for_euclid_dist' or "
        "'use_mm_for_euclid_dist_if_necessary', not '{}'",
        mode);
  return cdist(x, y, p);
}

const Exports kLinalgExports{
    "tensor.linalg",
    {
        {"cdist", &cdist_by_name,
         "x|x1, y|x2, p=2.0, compute_mode='use_mm_for_euclid_dist_if_necessary', name=None",
         kFunction | kMethod,
         "The p-norm of the difference between each row of x and each of y.\n\n"
         "By default, p=2 uses a matrix product if either has more than 25 rows. That is quicker, "
         "but blurs distances that are small beside the rows' lengths."},
    },
};

const Exports kDistanceExports{
    "nn.functional.distance",
    {
        {"pdist",
         &pdist,
         "x|input, p=2.0, name=None",
         kFunction,
         "The p-norm of the difference between each row of a matrix and every later one.",
         {.also = ".pdist"}},
    },
};

}  // namespace

Tensor cdist(const Tensor& x, const Tensor& y, double p, DistanceByProduct by_product) {
  return as_one_op(kCdist, x, y, [&](const Tensor& x, const Tensor& y) {
    constexpr int64_t kFewRows = 25;
    check_order(p, "cdist");
    check_floating(x, "cdist");
    check_floating(y, "cdist");
    check(x.ndim() >= 2 && y.ndim() >= 2 && x.shape(-1) == y.shape(-1), "cdist",
          "the shapes {} and {} do not have rows of one length", x.shape(), y.shape());
    Shape shape = broadcast_shapes({x.shape().begin(), x.shape().end() - 2},
                                   {y.shape().begin(), y.shape().end() - 2}, "cdist");
    const DType dtype = promoted_dtype(x, y);
    const Tensor a = without_halves(cast(x, dtype));
    const Tensor b = without_halves(cast(y, dtype));
    const bool is_large = x.shape(-2) > kFewRows || y.shape(-2) > kFewRows;
    if (p == 2 && by_product != DistanceByProduct::kNever &&
        (is_large || by_product == DistanceByProduct::kAlways)) {
      return cast(euclidean_by_product(a, b), dtype);
    }
    const auto as_batch = [&](const Tensor& rows) {
      Shape whole = shape;
      whole.append(rows.shape().end() - 2, rows.shape().end());
      return reshape_exactly(expand(rows, whole),
                             {checked_numel(shape, "cdist"), rows.shape(-2), rows.shape(-1)});
    };
    const Tensor distances = apply(kCdist, {as_batch(a), flipped(as_batch(b))}, DistanceAttrs{p});
    shape.append(distances.shape().begin() + 1, distances.shape().end());
    return cast(reshape_exactly(distances, shape), dtype);
  });
}

Tensor pdist(const Tensor& x, double p) {
  return as_one_op(kPdist, x, [&](const Tensor& x) {
    check_order(p, "pdist");
    check(x.ndim() == 2, "pdist", "x has the shape {}, and is not a matrix", x.shape());
    const Tensor wide = wide_floats(x, "pdist");
    return cast(apply(kPdist, {wide, flipped(make_alias(wide))}, DistanceAttrs{p}), x.dtype());
  });
}

}  // namespace oarlock
