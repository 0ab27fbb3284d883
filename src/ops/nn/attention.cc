#include "oarlock/ops/attention.h"

#include <cmath>
#include <limits>

#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/dropout.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "oarlock/ops/shape/squeeze.h"
#include "oarlock/ops/shape/transpose.h"
#include "oarlock/ops/softmax.h"
#include "op/attrs/linalg.h"
#include "ops/autocast/one_op.h"
#include "ops/common.h"

namespace oarlock {
namespace {

constexpr std::string_view kOp = "scaled_dot_product_attention";
constexpr double kHidden = -std::numeric_limits<double>::infinity();

// The fused kernels put a query in each vector lane, which so few would leave mostly empty.
constexpr int64_t kFewestFusedQueries = 4;

DType computed_in(DType dtype) { return is_half(dtype) ? kFloat32 : dtype; }

Shape score_shape(const Tensor& query, const Tensor& key) {
  return {query.shape(0), query.shape(2), query.shape(1), key.shape(1)};
}

void check_shapes(const Tensor& query, const Tensor& key, const Tensor& value) {
  const Shape& q = query.shape();
  const Shape& k = key.shape();
  const Shape& v = value.shape();
  const auto require = [&](bool condition, std::string_view rule) {
    check(condition, kOp, "{}, but query, key and value have shapes {}, {} and {}", rule, q, k, v);
  };
  const int rank = q.size();
  require((rank == 3 || rank == 4) && k.size() == rank && v.size() == rank,
          "operands must all be [batch, sequence, heads, dim] or all [sequence, heads, dim]");
  require(q[rank - 1] == k[rank - 1], "query and key must have the same dim");
  require(k[rank - 3] == v[rank - 3] && k[rank - 2] == v[rank - 2],
          "key and value must have the same sequence length and heads");
  require(k[rank - 2] > 0 && q[rank - 2] % k[rank - 2] == 0,
          "the heads of query must be a multiple of those of key");
}

void check_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  check_shapes(query, key, value);
  check_type(
      is_floating(query.dtype()) && key.dtype() == query.dtype() && value.dtype() == query.dtype(),
      kOp, "query, key and value must have one floating dtype, but have {}, {} and {}",
      query.dtype(), key.dtype(), value.dtype());
}

// Attention in ordinary ops, which hold all scores at once. Its matrices have one batch entry per
// key head, with the rows of all query heads that share it.
class Unfused {
 public:
  Unfused(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& mask,
          const AttentionAttrs& attrs)
      : key_heads_(key.shape(2)), q(matrices(query)), k(matrices(key)), v(matrices(value)) {
    const Tensor products = matmul(q * attrs.scale, k, false, true);
    Tensor scores = reshape_exactly(products, score_shape(query, key));
    if (mask.defined()) scores = scores + mask;
    if (attrs.is_causal) {
      scores = where(tril(ones({query.shape(1), key.shape(1)}, kBool)), scores, kHidden);
    }
    weights = reshape_exactly(softmax(scores), products.shape());
  }

  Tensor matrices(const Tensor& x) const {
    const Shape& shape = x.shape();
    return reshape_exactly(transpose(cast(x, computed_in(x.dtype())), {0, 2, 1, 3}),
                           {shape[0], key_heads_, shape[2] / key_heads_ * shape[1], shape[3]});
  }

  // Undoes matrices(), given the shape of a tensor with the same sequence and heads.
  static Tensor sequences(const Tensor& x, const Shape& like) {
    return transpose(reshape_exactly(x, {like[0], like[2], like[1], x.shape(3)}), {0, 2, 1, 3});
  }

 private:
  int64_t key_heads_;

 public:
  Tensor q, k, v, weights;
};

// Inputs: query, key, value, mask, the two outputs of attention, and the gradient.
const OpDef kAttentionGrad{
    .name = "attention_grad",
    .infer =
        [](OpCall& c) {
          for (int i = 0; i < 3; ++i) c.add_output(c.in(i).shape(), c.in(i).dtype());
        },
    .linear_in = {input(6)},
    .samples = kAllInputs,
    .vjp = NoRule::kFirstOrderOnly,
};

void attention_rule(Vjp& c) {
  if (c.may_fuse()) {
    Tensors grads = apply_all(
        kAttentionGrad, {c.in(0), c.in(1), c.in(2), c.in(3), c.out(0), c.out(1), c.g()}, c.attrs);
    for (int i = 0; i < 3; ++i) {
      if (c.needs(i)) c.set(i, std::move(grads[i]));
    }
    return;
  }
  const auto& attrs = c.attrs.as<AttentionAttrs>();
  const Unfused a(c.in(0), c.in(1), c.in(2), c.in(3), attrs);
  const Tensor g = a.matrices(c.g());
  if (c.needs(2)) c.set(2, Unfused::sequences(matmul(a.weights, g, true), c.shape(2)));
  if (!c.needs(0) && !c.needs(1)) return;
  const Tensor weighted = matmul(g, a.v, false, true) * a.weights;
  const Tensor score_grad = (weighted - a.weights * sum(weighted, {-1}, true)) * attrs.scale;
  if (c.needs(0)) c.set(0, Unfused::sequences(matmul(score_grad, a.k), c.shape(0)));
  if (c.needs(1)) c.set(1, Unfused::sequences(matmul(score_grad, a.q, true), c.shape(1)));
}

// The mask is absent or has the shape of the scores, and needs no gradient. The second output has
// each query's largest score, and then the factor that makes its weights sum to one.
constexpr ValueSet kEverything = input(0) | input(1) | input(2) | input(3) | output(0) | output(1);
const OpDef kAttention{
    .name = "attention",
    .infer =
        [](OpCall& c) {
          const Shape& q = c.in(0).shape();
          c.add_output({q[0], q[1], q[2], c.in(2).shape(3)}, c.in(0).dtype());
          c.add_output({q[0], q[2], 2, q[1]}, computed_in(c.in(0).dtype()));
        },
    .samples = kAllInputs,
    .amp = {AmpClass::kHalf, "flash_attn"},
    .first_auxiliary_output = 1,
    .saves = {kEverything, kEverything, kEverything},
    .vjp = attention_rule,
};

// What is added to the scores.
Tensor additive_mask(const Tensor& mask, const Shape& scores, DType dtype) {
  if (!mask.defined()) return {};
  check(broadcasts_to(mask.shape(), scores), kOp,
        "a mask of shape {} does not broadcast to [batch, heads, queries, keys] = {}", mask.shape(),
        scores);
  check_type(mask.dtype() == kBool || is_floating(mask.dtype()), kOp,
             "the mask must be bool or floating, but is {}", mask.dtype());
  return mask.dtype() == kBool ? where(mask, zeros({}, dtype), kHidden) : cast(mask, dtype);
}

// The operands are checked, and have one batch size.
Tensor attend(const Tensor& query, const Tensor& key, const Tensor& value,
              const AttentionOptions& options) {
  const double dim = static_cast<double>(std::max<int64_t>(query.shape(3), 1));
  const AttentionAttrs attrs{options.scale.value_or(1 / std::sqrt(dim)), options.is_causal};
  const Shape scores = score_shape(query, key);
  Tensor mask = additive_mask(options.mask, scores, computed_in(query.dtype()));
  if (options.dropout_p == 0 && query.shape(1) >= kFewestFusedQueries && query.numel() > 0 &&
      value.numel() > 0 && !(mask.defined() && may_be_differentiated({mask}))) {
    if (mask.defined()) mask = expand(mask, scores);
    return apply(kAttention, {query, key, value, mask}, attrs);
  }
  const Unfused a(query, key, value, mask, attrs);
  const Tensor weights = options.dropout_p == 0 ? a.weights : dropout(a.weights, options.dropout_p);
  return contiguous(cast(Unfused::sequences(matmul(weights, a.v), query.shape()), query.dtype()));
}

Tensor attention_for_python(const Tensor& query, const Tensor& key, const Tensor& value,
                            const Tensor& mask, double dropout_p, bool is_causal, bool training,
                            std::optional<std::string_view> backend,
                            const std::optional<Operand>& scale, bool enable_gqa) {
  if (backend) {
    fail(ErrorKind::kUnimplemented, kOp, "backend must be None, but is '{}'", *backend);
  }
  if (!enable_gqa) {
    check_shapes(query, key, value);
    check(query.shape(-2) == key.shape(-2), kOp,
          "query has {} heads and key has {}, but enable_gqa is False", query.shape(-2),
          key.shape(-2));
  }
  AttentionOptions options{mask, training ? dropout_p : 0, is_causal};
  if (scale) options.scale = scale->is_tensor() ? 1 : scale->scalar().to_double();
  if (!scale || !scale->is_tensor())
    return scaled_dot_product_attention(query, key, value, options);
  // A learned scale gets its gradient through the queries.
  const Tensor scaled = cast(query * reshape_exactly(scale->tensor(), {}), query.dtype());
  return scaled_dot_product_attention(scaled, key, value, options);
}

const Exports kExports{
    "nn.functional.sdpa",
    {
        {"scaled_dot_product_attention", &attention_for_python,
         "query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, training=True, "
         "backend=None, scale=None, enable_gqa=True, name=None",
         kFunction,
         "`softmax(query @ key.T * scale + attn_mask) @ value`, for each head.\n\n"
         "Operands and result are [batch, sequence, heads, dim]; the batch axis may be left out. "
         "With `enable_gqa`, key and value may have fewer heads, each shared by adjacent query "
         "heads. `attn_mask` broadcasts to [batch, heads, queries, keys]: floats are added to the "
         "scores, and among bools False hides a key. With `is_causal`, query i also sees only keys "
         "0 to i. `scale` defaults to `1 / sqrt(dim)`. In training, each weight is dropped with "
         "chance `dropout_p`."},
    },
};

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const auto body = [&](const Tensor& query, const Tensor& key, const Tensor& value) {
    check_operands(query, key, value);
    check(options.dropout_p >= 0 && options.dropout_p <= 1, kOp,
          "dropout_p must lie in [0, 1], but is {}", options.dropout_p);
    if (query.ndim() == 3) {
      return squeeze(attend(query.unsqueeze(0), key.unsqueeze(0), value.unsqueeze(0), options),
                     {0});
    }
    const int64_t batch = broadcast_shapes(broadcast_shapes({query.shape(0)}, {key.shape(0)}, kOp),
                                           {value.shape(0)}, kOp)[0];
    const auto batched = [&](const Tensor& x) {
      return x.shape(0) == batch ? x : expand(x, {batch, -1, -1, -1});
    };
    return attend(batched(query), batched(key), batched(value), options);
  };
  return as_one_op(kAttention, query, key, value, body);
}

}  // namespace oarlock
