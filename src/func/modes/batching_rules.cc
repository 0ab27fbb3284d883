// Batching that follows from an op's traits, and the loop that serves where nothing else does.
#include <algorithm>
#include <map>

#include "core/locks.h"
#include "func/modes/batching_rules.h"
#include "func/modes/own_batching_rules.h"
#include "func/modes/shadow_mode.h"
#include "oarlock/func.h"
#include "oarlock/ops/shape/slicing.h"
#include "ops/random/generator.h"

namespace oarlock {
namespace {

const OpHandle kWhere("where");

// mutex_of(loop_counts) guards it.
auto* const loop_counts = new std::map<std::string, int64_t>;

// The op on its operands, of which those in `set` get a leading axis.
Tensors with_leading_axis(const BatchedCall& call, ValueSet set, Attrs attrs) {
  Tensors operands = call.inputs;
  for (int i = 0; i < operands.size(); ++i) {
    if (operands[i].defined() && is_in(set, i)) operands[i] = call.batch(i);
  }
  return apply_any(call.sample.op, operands, attrs);
}

// Promotion treats a 0-d tensor apart, and would not treat a batch of them so. Such operands are
// cast beforehand. Numbers, and the condition of `where`, take no part in that.
Tensors promoted_operands(const BatchedCall& call) {
  const OpCall& sample = call.sample;
  Tensors operands = call.inputs;
  SmallVector<int, 4> promoted;
  bool has_batched_scalar = false;
  bool mixes_dtypes = false;
  for (int i = kWhere.is(sample.op) ? 1 : 0; i < operands.size(); ++i) {
    if (!operands[i].defined() || operands[i].impl().weak) continue;
    promoted.push_back(i);
    has_batched_scalar |= call.is_batched[i] && sample.in(i).ndim() == 0;
    mixes_dtypes |= operands[i].dtype() != operands[promoted[0]].dtype();
  }
  if (!has_batched_scalar || !mixes_dtypes) return operands;
  // Kernels compute 16-bit floats in float32, without rounding an operand first.
  const DType dtype = is_half(sample.dtype) ? kFloat32 : sample.dtype;
  for (const int i : promoted) operands[i] = operands[i].astype(dtype);
  return operands;
}

Tensors by_broadcasting(const BatchedCall& call) {
  const Tensor& result = call.sample.out();
  Tensors operands = promoted_operands(call);
  for (int i = 0; i < operands.size(); ++i) {
    if (call.is_batched[i]) operands[i] = with_sample_rank(operands[i], result.ndim());
  }
  return {apply_any(call.sample.op, operands, call.sample.attrs)[0].astype(result.dtype())};
}

Tensors by_moving_axes(const BatchedCall& call) {
  const AxisCells& axes = call.sample.op.axes;
  Dims cells = call.sample.attrs.dims();
  const int64_t existing = (int64_t{1} << call.sample.in(0).ndim()) - 1;
  for (int i = 0; i < cells.size(); ++i) {
    if (has_axis(axes.indices, i)) ++cells[i];
    if (has_axis(axes.masks, i)) cells[i] = (cells[i] & existing) << 1;
  }
  if (axes.indices == kAllCells) cells.insert_at(0, 0);
  return with_leading_axis(call, axes.of, cells);
}

Tensors by_loop(const BatchedCall& call) {
  const OpCall& sample = call.sample;
  {
    const std::lock_guard lock(mutex_of(loop_counts));
    ++(*loop_counts)[sample.op.name];
  }
  Tensors results = sample.outputs;
  if (call.size == 0) {
    for (Tensor& y : results) {
      if (y.defined()) y = empty_on(call.inputs[0].place(), with_leading(0, y.shape()), y.dtype());
    }
    return results;
  }
  std::vector<std::vector<Tensor>> slices(call.inputs.size());
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.is_batched[i]) slices[i] = unbind(call.inputs[i], 0);
  }
  std::vector<std::vector<Tensor>> parts(results.size());
  for (int64_t at = 0; at < call.size; ++at) {
    Tensors operands = call.inputs;
    for (int i = 0; i < operands.size(); ++i) {
      if (call.is_batched[i]) operands[i] = slices[i][at];
    }
    if (call.draws_for_each && at > 0) operands.back() = next_random_stream();
    const Tensors found = apply_any(sample.op, operands, sample.attrs);
    for (int j = 0; j < results.size(); ++j) parts[j].push_back(found[j]);
  }
  for (int j = 0; j < results.size(); ++j) {
    if (results[j].defined()) results[j] = stack(parts[j], 0);
  }
  return results;
}

}  // namespace

Tensor BatchedCall::batch(int i) const {
  return is_batched[i] ? inputs[i] : repeated(inputs[i], size);
}

bool BatchedCall::batches_only(ValueSet set) const {
  for (int i = 0; i < inputs.size(); ++i) {
    if (is_batched[i] && !is_in(set, i)) return false;
  }
  return true;
}

Shape with_leading(int64_t size, Shape shape) {
  shape.insert_at(0, size);
  return shape;
}

Tensor repeated(const Tensor& x, int64_t count) { return x.expand(with_leading(count, x.shape())); }

Tensor with_sample_rank(const Tensor& batch, int rank) {
  Shape shape = batch.shape();
  while (shape.size() <= rank) shape.insert_at(1, 1);
  return shape == batch.shape() ? batch : reshape_exactly(batch, shape);
}

Tensors by_merging_samples(const BatchedCall& call, ValueSet samples) {
  if (samples == 0 || !call.batches_only(samples)) return {};
  const OpCall& sample = call.sample;
  Tensors operands = call.inputs;
  for (int i = 0; i < operands.size(); ++i) {
    if (!is_in(samples, i) || !operands[i].defined()) continue;
    Shape shape = sample.in(i).shape();
    shape[0] = checked_multiply(shape[0], call.size);
    operands[i] = reshape_exactly(call.batch(i), shape);
  }
  return apply_any(sample.op, operands, sample.attrs);
}

Tensors apply_batching_rule(const BatchedCall& call) {
  const OpDef& op = call.sample.op;
  if (Tensors results = apply_own_rule(call); !results.empty()) return results;
  if (op.has(kRandom)) {
    // The numbers follow from their positions, so a longer tensor has new ones.
    const ValueSet tensors = input(call.inputs.size() - 1) - 1;
    const bool has_rule = call.draws_for_each && tensors != 0;
    return has_rule ? with_leading_axis(call, tensors, call.sample.attrs) : Tensors();
  }
  if (op.kind == OpKind::kElementwise) return by_broadcasting(call);
  if (op.has(kLeadingBatch)) return with_leading_axis(call, kAllInputs, call.sample.attrs);
  if ((op.axes.indices | op.axes.masks) != 0 && call.batches_only(op.axes.of))
    return by_moving_axes(call);
  return by_merging_samples(call, op.samples);
}

Tensors run_batched(const BatchedCall& call) {
  Tensors results = apply_batching_rule(call);
  if (results.empty()) return by_loop(call);
  // Merged samples, and statistics, come with the batch inside their first axis.
  for (int j = 0; j < call.sample.outputs.size(); ++j) {
    if (!results[j].defined()) continue;
    const Shape shape = with_leading(call.size, call.sample.out(j).shape());
    if (results[j].shape() != shape) results[j] = reshape_exactly(results[j], shape);
  }
  return results;
}

std::map<std::string, int64_t> func::loop_fallbacks() {
  const std::lock_guard lock(mutex_of(loop_counts));
  return *loop_counts;
}

}  // namespace oarlock
