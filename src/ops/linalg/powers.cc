// Repeated matrix products: chains, powers and the exponential.
#include <cmath>

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/solvers.h"
#include "ops/linalg/matrices.h"

namespace oarlock {
namespace {

// The derivative of exp at a, in the direction g, is the upper right block of exp [[a, g], [0, a]].
// It is linear in g, which is scaled to size 1 so that it adds no squarings.
void exponential_rule(Vjp& c) {
  const Tensor a = adjoint(c.in(0));
  if (a.numel() == 0) return c.set(0, zeros_like(a));
  const Tensor largest = abs(c.g().detach()).max({-2, -1}, true);
  const Tensor unit = where(largest > 0, largest, 1);
  const Tensor blocks = concat({concat({a, c.g() / unit}, -1), concat({zeros_like(a), a}, -1)}, -2);
  const int64_t n = a.shape(-1);
  c.set(0, first_rows(columns_from(matrix_exp(blocks), n), n) * unit);
}

const OpDef kMatrixExp{
    .name = "matrix_exp",
    .infer =
        [](OpCall& c) {
          check_square(c.in(0));
          infer_like_input(c);
        },
    .amp = {AmpClass::kFloat32},
    .tags = kLeadingBatch,
    .saves = {input(0)},
    .vjp = exponential_rule,
};

// The order of a chain of products with the fewest multiplications, by dynamic programming.
class Chain {
 public:
  explicit Chain(const std::vector<Tensor>& factors)
      : factors_(factors), count_(std::ssize(factors)), plans_(count_ * count_) {
    std::vector<double> sides = {factors[0].ndim() == 1 ? 1
                                                        : static_cast<double>(factors[0].shape(0))};
    for (int64_t i = 1; i < count_; ++i) sides.push_back(static_cast<double>(factors[i].shape(0)));
    sides.push_back(factors.back().ndim() == 1 ? 1 : static_cast<double>(factors.back().shape(1)));
    for (int64_t first = count_ - 2; first >= 0; --first) {
      for (int64_t last = first + 1; last < count_; ++last) {
        Plan best{HUGE_VAL, first};
        for (int64_t cut = first; cut < last; ++cut) {
          const double cost = plan(first, cut).cost + plan(cut + 1, last).cost +
                              sides[first] * sides[cut + 1] * sides[last + 1];
          if (cost < best.cost) best = {cost, cut};
        }
        plan(first, last) = best;
      }
    }
  }

  Tensor multiply(int64_t first, int64_t last) {
    if (first == last) return factors_[first];
    const int64_t cut = plan(first, last).cut;
    const Tensor left = multiply(first, cut);
    return matmul(left, multiply(cut + 1, last));
  }

 private:
  struct Plan {
    double cost = 0;
    int64_t cut = 0;  // The last factor of the left part.
  };
  Plan& plan(int64_t first, int64_t last) { return plans_[first * count_ + last]; }

  const std::vector<Tensor>& factors_;
  int64_t count_;
  std::vector<Plan> plans_;
};

const Exports kExports{
    "linalg",
    {
        {"matrix_power",
         &matrix_power,
         "x, n, name=None",
         kFunction | kMethod,
         "Each square matrix to an integer power. A negative power is that of the inverse.",
         {.also = "tensor.matrix_power, tensor.linalg.matrix_power"}},
        {"matrix_exp",
         &matrix_exp,
         "x, name=None",
         kFunction,
         "The exponential of each square matrix: the sum of `x^k / k!`.",
         {.also = "tensor.linalg.matrix_exp"}},
        {"multi_dot",
         &multi_dot,
         "x, name=None",
         kFunction | kMethod,
         "The product of a list of matrices, in the cheapest order. The first and the last may be "
         "vectors.",
         {.also = "tensor.multi_dot, tensor.linalg.multi_dot"}},
    },
};

}  // namespace

Tensor matrix_power(const Tensor& x, int64_t exponent) {
  return as_one_op(kLinalg, x, [&](const Tensor& x) {
    check_square(x, "matrix_power");
    // The identity stays in the graph, with a gradient of zero.
    if (exponent == 0) return where(zeros({}, kBool), x, eye(x.shape(-1), {}, x.dtype()));
    if (exponent == 1) return x.clone();
    Tensor power = exponent < 0 ? inverse(x) : x;
    Tensor result;
    const auto size = static_cast<uint64_t>(exponent);
    for (uint64_t bits = exponent < 0 ? -size : size; bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) result = result.defined() ? matmul(result, power) : power;
      if (bits > 1) power = matmul(power, power);
    }
    return result;
  });
}

Tensor matrix_exp(const Tensor& x) {
  if (x.ndim() == 0) return reshape_exactly(matrix_exp(reshape_exactly(x, {1, 1})), {});
  return apply(kMatrixExp, {x});
}

Tensor multi_dot(const std::vector<Tensor>& factors) {
  const int64_t count = std::ssize(factors);
  check(count >= 2, "multi_dot", "needs at least two tensors, got {}", count);
  for (int64_t i = 0; i < count; ++i) {
    const Tensor& x = factors[i];
    check(x.ndim() == 2 || (x.ndim() == 1 && (i == 0 || i == count - 1)), "multi_dot",
          "tensor {} has the shape {}; only the first and the last may be vectors, and the others "
          "are matrices",
          i, x.shape());
    if (i == 0) continue;
    check(factors[i - 1].shape(-1) == x.shape(0), "multi_dot",
          "cannot multiply tensors {} and {}, of shapes {} and {}", i - 1, i,
          factors[i - 1].shape(), x.shape());
  }
  return Chain(factors).multiply(0, count - 1);
}

}  // namespace oarlock
