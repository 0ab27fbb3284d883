// Attention as matrix products around a softmax. The weights exist only inside one call: backward
// computes them again.
#include "backends/portable/elementwise.h"
#include "backends/portable/fold.h"
#include "backends/portable/gemm.h"
#include "backends/portable/lines.h"
#include "op/attrs/linalg.h"

namespace oarlock::portable {
namespace {

// Turns products into weights. A query's statistics are the logarithm of its sum of powers, and 1.
constexpr Source kWeights{"attention_weights", R"(
ON_LINES;
const I64 head = over(line, queries), query = line - head * queries;
I64 from[1] = {0};
if (has_mask && is_live) mask_rows(line, from);
#define SCORE (causal && k > query ? -INF : w(at) * (w_t)scale + (w_t)mask(from[0] + k * mask_key))
SOFTMAX_OF(w_t, SCORE);
const w_t share = (w_t)(1 / powers);
EACH set_w(at, exp(SCORE - top) * share);
if (is_live && lane == 0) {
  set_statistics(line + head * queries, top + log(powers));
  set_statistics(line + (head + 1) * queries, 1);
}
)",
                          kLineHelpers};

// Turns the gradient of the weights into that of the products.
constexpr Source kProductGradient{"attention_product_grad", R"(
ON_LINES;
double sum = 0;
EACH sum += w(at) * g(at);
TOTAL(sum);
EACH set_g(at, w(at) * (g(at) - (w_t)sum) * (w_t)scale);
)",
                                  kLineHelpers};

// Its matrices are [batch, key heads, query heads of each, sequence, dim].
class Attention {
 public:
  explicit Attention(const OpCall& call)
      : call_(call),
        attrs_(call.attrs.as<AttentionAttrs>()),
        key_heads_(call.in(1).shape(2)),
        q(matrices(call.in(0))),
        k(matrices(call.in(1))),
        v(matrices(call.in(2))) {}

  Tensor matrices(const Tensor& x) const {
    const Shape& shape = x.shape();
    const Dims& strides = x.strides();
    const int64_t share = shape[2] / key_heads_;
    return make_alias(x, {{shape[0], key_heads_, share, shape[1], shape[3]},
                          {strides[0], strides[2] * share, strides[2], strides[1], strides[3]},
                          x.impl().offset});
  }

  // The products of the rows of `x` and of `y`.
  Tensor products(const Tensor& x, const Tensor& y) const {
    Shape shape = x.shape();
    shape.back() = y.shape(-2);
    Tensor result = scratch(call_.place, shape, x.dtype());
    gemm(result, x, transposed(y));
    return result;
  }

  void for_each_query(Launch& launch, const Tensor& weights) const {
    Lines(weights.shape(), 4).run(launch.tensor("w", weights).real("scale", attrs_.scale));
  }

  Tensor weights(const Tensor& statistics) const {
    Tensor result = products(q, k);
    const Tensor& mask = call_.in(3);
    const std::array strides = {broadcast_strides(mask, 4)};
    const Shape rows = {q.shape(0), call_.in(0).shape(2), q.shape(3)};
    Launch launch(call_.place, kWeights);
    launch.tensor("mask", mask).axes("mask_rows", {rows, strides, Axes::Order::kRowMajor});
    launch.integer("mask_key", strides[0][3]).tensor("statistics", statistics);
    for_each_query(launch.integer("queries", q.shape(3)).integer("causal", attrs_.is_causal),
                   result);
    return result;
  }

  // The gradient of a key or value, which adds up what its query heads send.
  void gather_into(const Tensor& gradient, const Tensor& scores, const Tensor& rows) const {
    if (q.shape(2) == 1) return gemm(matrices(gradient), transposed(scores), rows);
    Shape shape = gradient.shape();
    shape[2] *= q.shape(2);
    const Tensor each = scratch(call_.place, shape, gradient.dtype());
    gemm(matrices(each), transposed(scores), rows);
    sum_into(gradient, viewed_as(each, {gradient.numel() / shape[3], q.shape(2), shape[3]}),
             axes_between(1, 2));
  }

 private:
  const OpCall& call_;
  const AttentionAttrs& attrs_;
  int64_t key_heads_;

 public:
  Tensor q, k, v;
};

void attention_kernel(const OpCall& call) {
  const Attention a(call);
  gemm(a.matrices(call.out()), a.weights(call.out(1)), a.v);
}

void attention_grad_kernel(const OpCall& call) {
  const Attention a(call);
  const Tensor g = a.matrices(call.in(6));
  const Tensor weights = a.weights({});
  a.gather_into(call.out(2), weights, g);
  const Tensor gradient = a.products(g, a.v);
  a.for_each_query(Launch(call.place, kProductGradient).tensor("g", gradient), weights);
  gemm(a.matrices(call.out(0)), gradient, a.k);
  a.gather_into(call.out(1), gradient, a.q);
}

const RegisterPortable kKernels{
    {"attention", kFloats, attention_kernel, kAllInputs, true},
    {"attention_grad", kFloats, attention_grad_kernel, kAllInputs, true},
};

}  // namespace
}  // namespace oarlock::portable
