// Layers whose weights are split between ranks.
#include "oarlock/distributed/model_parallel.h"

#include "distributed/launch.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/linalg.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/pad.h"
#include "oarlock/ops/shape/slicing.h"
#include "oarlock/ops/shape/squeeze.h"
#include "ops/autocast/one_op.h"
#include "ops/floating.h"

namespace oarlock::distributed {
namespace {

const OpHandle kCrossEntropy("cross_entropy");

// Each call does it, since a cast or a copy of a layer makes new parameters.
void mark_if_trained(const Tensor& x, const Group& group) {
  if (x.defined() && !x.stop_gradient() && x.is_leaf()) mark_as_shard(x, group);
}

// Of ids into all ranks' rows.
struct LocalIds {
  Tensor is_own;     // With a last axis of length 1.
  Tensor positions;  // 0 for another rank's.
};

LocalIds localise(const Tensor& ids, int64_t own_count, const Group& group,
                  std::string_view op) try {
  const int64_t before = communicator_of(group, op).rank * own_count;
  const int64_t after = (group.size() - 1) * own_count - before;
  // A look-up, and no comparison, so that every rank refuses an id that none has.
  const Tensor own_rows = empty_on(ids.place(), {own_count, 1}, kFloat32).copy_(1);
  const Tensor is_own = embedding(ids, pad(own_rows, {before, 0}, {after, 0})) > 0;
  return {is_own, where(squeeze(is_own, {-1}), cast(ids, kInt64) - before, 0)};
} catch (Error& error) {
  error.called_from(op);
  throw;
}

}  // namespace

Tensor column_parallel_linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                              bool gather_output, const Group& group) {
  mark_if_trained(weight, group);
  mark_if_trained(bias, group);
  const Tensor part = linear(to_private(x, group), weight, bias);
  return gather_output ? concat_to_shared(part, -1, group) : part;
}

Tensor row_parallel_linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                           bool input_is_parallel, const Group& group) {
  mark_if_trained(weight, group);
  const Tensor part = input_is_parallel ? x : split_to_private(x, -1, group);
  Tensor product = sum_to_shared(linear(part, weight), group);
  if (!bias.defined()) return product;
  check(bias.shape() == Shape{product.shape(-1)}, "row_parallel_linear",
        "the bias {} does not fit the weight {}", bias.shape(), weight.shape());
  return product + (autocasts() ? cast(bias, product.dtype()) : bias);
}

Tensor vocab_parallel_embedding(const Tensor& ids, const Tensor& weight, const Group& group) {
  constexpr const char* kName = "vocab_parallel_embedding";
  check(weight.ndim() == 2, kName, "the weight must be a matrix, got {}", weight.shape());
  mark_if_trained(weight, group);
  const LocalIds local = localise(ids, weight.shape(0), group, kName);
  return sum_to_shared(where(local.is_own, embedding(local.positions, weight), 0), group);
}

Tensor parallel_cross_entropy(const Tensor& logits, const Tensor& label, int64_t ignore_index,
                              const Group& group) {
  constexpr const char* kName = "parallel_cross_entropy";
  return as_one_op(*kCrossEntropy, logits, [&](const Tensor& logits) {
    check_type(is_floating(logits.dtype()) && !is_inexact(label.dtype()) && label.dtype() != kBool,
               kName, "needs floating logits and integer labels, got {} and {}", logits.dtype(),
               label.dtype());
    check(logits.ndim() > 0 && logits.shape(-1) > 0, kName, "the logits {} have no classes",
          logits.shape());
    Shape column = logits.shape();
    column.back() = 1;
    const Shape samples(column.begin(), column.end() - 1);
    check(label.shape() == samples || label.shape() == column, kName,
          "labels of shape {} do not fit logits of shape {}", label.shape(), logits.shape());
    const Tensor labels = reshape_exactly(cast(label, kInt64), samples).to(logits.place());
    const Tensor is_ignored = labels == ignore_index;
    const LocalIds local = localise(where(is_ignored, 0, labels), logits.shape(-1), group, kName);

    const Tensor wide = without_halves(logits);
    const Tensor peak = max(make_alias(wide), {-1}, true);
    all_reduce(peak, ReduceOp::kMax, {.group = group, .use_calc_stream = true});
    const Tensor shifted = wide - peak;
    const Tensor picked = take_along_axis(shifted, unsqueeze(local.positions, {-1}), -1);
    const std::vector<Tensor> sums = unbind(sum_to_shared(
        stack({sum(exp(shifted), {-1}, true), where(local.is_own, picked, 0)}), group));
    return cast(where(unsqueeze(is_ignored, {-1}), 0, log(sums[0]) - sums[1]), logits.dtype());
  });
}

}  // namespace oarlock::distributed
