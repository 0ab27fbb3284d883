#include "oarlock/ops/similarity.h"

#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/statistics.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/nn/widened.h"

namespace oarlock {
namespace {

const OpDef kCosineSimilarity =
    fused_composite("cosine_similarity", {AmpClass::kFloat32AtO1, "cos_sim"});
const OpDef kPairwiseDistance = fused_composite("pairwise_distance", {AmpClass::kFloat32AtO1});
const OpDef kBilinearForm = composite("bilinear");

const Exports kCommonExports{
    "nn.functional.common",
    {
        {"cosine_similarity", &cosine_similarity, "x1, x2, axis|dim=1, eps=1e-08", kFunction,
         "The dot product along `axis`, over the product of the lengths or `eps` if that is "
         "larger.\n\n"
         "The operands broadcast first."},
        {"bilinear", &bilinear, "x1, x2, weight, bias=None, name=None", kFunction,
         "x1[n] @ weight[k] @ x2[n] + bias[0, k], for each sample n and each k."},
    },
};

const Exports kDistanceExports{
    "nn.functional.distance",
    {
        {"pairwise_distance", &pairwise_distance,
         "x|x1, y|x2, p=2.0, epsilon|eps=1e-06, keepdim=False, name=None", kFunction,
         "The p-norm of x - y + epsilon along the last axis."},
    },
};

}  // namespace

Tensor cosine_similarity(const Tensor& x, const Tensor& y, int64_t axis, double epsilon) {
  const auto body = [&](const Tensor& x, const Tensor& y) {
    const Shape whole = broadcast_shapes(x.shape(), y.shape(), "cosine_similarity");
    const int along = normalize_axis(axis, whole.size(), "cosine_similarity");
    // Only the axis of the vectors is expanded, so that each length is taken once.
    const auto vectors = [&](const Tensor& operand) {
      Shape shape(whole.size() - operand.ndim(), 1);
      shape.append(operand.shape().begin(), operand.shape().end());
      if (!shape.empty()) shape[along] = whole[along];
      return operand.expand(shape);
    };
    const Tensor a = vectors(x);
    const Tensor b = vectors(y);
    // Each against each is a product of matrices, which needs no tensor of all the terms.
    const Tensor products =
        a.shape() != whole && b.shape() != whole
            ? einsum("...i,...i->...", {moveaxis(a, {along}, {-1}), moveaxis(b, {along}, {-1})})
            : (a * b).sum({along});
    return products / clip(norm(a, 2, {along}) * norm(b, 2, {along}), epsilon, {});
  };
  return computed_wide(kCosineSimilarity, body, x, y);
}

Tensor pairwise_distance(const Tensor& x, const Tensor& y, double p, double epsilon, bool keepdim) {
  const auto body = [&](const Tensor& x, const Tensor& y) {
    return norm(x - y + epsilon, p, {-1}, keepdim);
  };
  return computed_wide(kPairwiseDistance, body, x, y);
}

Tensor bilinear(const Tensor& x, const Tensor& y, const Tensor& weight, const Tensor& bias) {
  check(x.ndim() == 2 && y.ndim() == 2 && weight.ndim() == 3 && x.shape(0) == y.shape(0) &&
            weight.shape(1) == x.shape(1) && weight.shape(2) == y.shape(1),
        "bilinear", "needs operands [n, i], [n, j] and a weight [k, i, j], got {}, {} and {}",
        x.shape(), y.shape(), weight.shape());
  const int64_t count = weight.shape(0);
  check(!bias.defined() || bias.shape() == Shape{1, count} || bias.shape() == Shape{count},
        "bilinear", "the bias must have the shape [1, {}]", count);
  const auto body = [&](const Tensor& x, const Tensor& y, const Tensor& weight,
                        const Tensor& bias) {
    // The wider operand goes first, so that what lies between the two products is small.
    const bool is_x_wider = x.shape(1) > y.shape(1);
    const Tensor& narrow = is_x_wider ? y : x;
    const Tensor& wide = is_x_wider ? x : y;
    const Tensor rows = reshape_exactly(is_x_wider ? swapaxes(weight, 1, 2) : weight,
                                        {count * narrow.shape(1), wide.shape(1)});
    const Tensor half =
        reshape_exactly(matmul(wide, rows, false, true), {x.shape(0), count, narrow.shape(1)});
    const Tensor scores = (half * narrow.unsqueeze(1)).sum({2});
    return bias.defined() ? scores + bias : scores;
  };
  return computed_wide(kBilinearForm, body, x, y, weight, bias);
}

}  // namespace oarlock
