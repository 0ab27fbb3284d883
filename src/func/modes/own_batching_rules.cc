#include "func/modes/own_batching_rules.h"

#include <algorithm>

#include "func/modes/shadow_mode.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/shape/transpose.h"
#include "op/attrs/batch_norm.h"
#include "op/attrs/indexing.h"
#include "op/attrs/linalg.h"
#include "op/attrs/random.h"
#include "ops/shape/slicing.h"

namespace oarlock {
namespace {

const OpHandle kMatmul("matmul");

// For an op whose cells from `first` on are the result's shape.
template <int kFirst>
Tensors with_longer_shape(const BatchedCall& call) {
  if (call.sample.op.has(kRandom) && !call.draws_for_each) return {};
  Dims cells = call.sample.attrs.dims();
  cells.insert_at(kFirst, call.size);
  return apply_any(call.sample.op, call.inputs, cells);
}

Tensors batch_expand(const BatchedCall& call) {
  const Shape shape = call.sample.attrs.dims();
  return {with_sample_rank(call.inputs[0], shape.size()).expand(with_leading(call.size, shape))};
}

void insert_whole_range(Dims& cells, int at, int64_t size) {
  const AxisRange whole{0, size};
  for (const int64_t cell : Attrs(whole).dims()) cells.insert_at(at++, cell);
}

Tensors batch_slice(const BatchedCall& call) {
  Dims cells = call.sample.attrs.dims();
  insert_whole_range(cells, 0, call.size);
  return apply_any(call.sample.op, call.inputs, cells);
}

Tensors batch_embed(const BatchedCall& call) {
  Dims cells = call.sample.attrs.dims();
  insert_whole_range(cells, 1 + static_cast<int>(cells[0]), call.size);
  cells.insert_at(1, call.size);
  ++cells[0];
  return apply_any(call.sample.op, call.inputs, cells);
}

// For read_view and write_view.
Tensors batch_view_copy(const BatchedCall& call) {
  const ViewLayout layout = ViewLayout::decode(call.sample.attrs);
  Tensors operands = call.inputs;
  operands[0] = call.batch(0);
  if (operands.size() > 1 && call.is_batched[1])
    operands[1] = with_sample_rank(operands[1], layout.view.shape.size());
  return apply_any(call.sample.op, operands,
                   layout.stacked(call.size, operands[0].dtype()).encode());
}

// For ops on one batch, whose other operands only give the result its history.
Tensors batch_first_operand(const BatchedCall& call) {
  Tensors operands = call.inputs;
  operands[0] = call.batch(0);
  return apply_any(call.sample.op, operands, {});
}

// With stored statistics, its samples do not affect each other.
Tensors batch_batch_norm(const BatchedCall& call) {
  return by_merging_samples(call, call.sample.attrs.as<BatchNormAttrs>().from_batch ? 0 : input(0));
}

Tensors batch_detach(const BatchedCall& call) { return {call.inputs[0].detach()}; }

// For index and with_slices, if their indices are batched. The batch becomes one more indexed axis.
template <int kFirstIndex>
Tensors batch_indices(const BatchedCall& call) {
  if (call.batches_only(input(kFirstIndex) - 1)) return {};
  const int64_t axis = call.sample.attrs.as<IndexAttrs>().axis;
  const Tensor first = call.batch(kFirstIndex);
  Tensors operands = {call.inputs[0]};
  if (kFirstIndex > 1 || call.is_batched[0]) {
    operands.clear();
    for (int i = 0; i < kFirstIndex; ++i) operands.push_back(moveaxis(call.batch(i), 0, axis));
    const Tensor samples = arange(call.size).to(first.place());
    operands.push_back(with_sample_rank(samples, first.ndim() - 1).expand(first.shape()));
  }
  for (int i = kFirstIndex; i < call.inputs.size(); ++i) operands.push_back(call.batch(i));
  return {moveaxis(apply_any(call.sample.op, operands, call.sample.attrs)[0], axis, 0)};
}

// An operand of a product, as matrices that need no transposing.
struct Factor {
  Factor(const BatchedCall& call, int side, bool is_transposed)
      : values(call.inputs[side]), lead(call.is_batched[side] ? 1 : 0) {
    if (values.ndim() - lead == 1) {
      values = values.unsqueeze(side == 0 ? -2 : -1);
    } else if (is_transposed) {
      values = values.t();
    }
  }

  int sample_rank() const { return values.ndim() - lead; }
  // With the sample's own batch axes merged into the rows.
  Tensor stacked(const Tensor& matrices) const {
    Shape shape(matrices.shape().begin(), matrices.shape().begin() + lead);
    shape.push_back(product(matrices.shape(), lead, matrices.ndim() - 1));
    shape.push_back(matrices.shape(-1));
    return reshape_exactly(matrices, shape);
  }

  Tensor values;
  int lead;
};

Tensor product_of(const Tensor& x, const Tensor& y) {
  // Samples that are vectors make outer products, which fuse with what follows.
  return x.shape(-1) == 1 ? x * y : apply(*kMatmul, {x, y}, MatmulAttrs{});
}

Tensors batch_product(const BatchedCall& call) {
  const OpCall& sample = call.sample;
  MatmulAttrs attrs = product_attrs(sample.attrs);
  // More rows for the same weight.
  if (call.batches_only(input(0)) && attrs.transpose_x == 0 && attrs.sum_batch == 0 &&
      sample.in(1).ndim() <= 2) {
    return apply_any(sample.op, call.inputs, sample.attrs);
  }
  Factor x(call, 0, attrs.transpose_x != 0);
  Factor y(call, 1, attrs.transpose_y != 0);
  if (attrs.sum_batch != 0) {
    x.values = x.stacked(x.values.t()).t();
    y.values = y.stacked(y.values);
  }
  const int rank = std::max(x.sample_rank(), y.sample_rank());
  for (Factor* factor : {&x, &y}) {
    if (factor->lead != 0) factor->values = with_sample_rank(factor->values, rank);
  }
  // One matrix times many columns is best done as many rows times its transpose.
  const bool turns = x.lead == 0 && rank == 2 && y.values.shape(-1) == 1;
  Tensor result = turns ? product_of(y.values.t(), x.values.t()) : product_of(x.values, y.values);
  const Shape& shape = sample.out().shape();
  result = reshape_exactly(result, x.lead + y.lead > 0 ? with_leading(call.size, shape) : shape);
  if (call.inputs.size() < 3 || !call.inputs[2].defined()) return {result};
  return {result +
          (call.is_batched[2] ? with_sample_rank(call.inputs[2], shape.size()) : call.inputs[2])};
}

struct OwnRule {
  OpHandle op;
  Tensors (*run)(const BatchedCall&);
};

// A random op's cells are its own, the place, and the shape.
template <class Cells>
constexpr int kShapeAfter = sizeof(Cells) / sizeof(int64_t) + 1;

const OwnRule kRules[] = {
    {OpHandle("matmul"), batch_product},
    {OpHandle("linear"), batch_product},
    {OpHandle("reshape"), with_longer_shape<0>},
    {OpHandle("expand"), batch_expand},
    {OpHandle("slice"), batch_slice},
    {OpHandle("embed"), batch_embed},
    {OpHandle("read_view"), batch_view_copy},
    {OpHandle("write_view"), batch_view_copy},
    {OpHandle("index"), batch_indices<1>},
    {OpHandle("with_slices"), batch_indices<2>},
    {OpHandle("batch_norm"), batch_batch_norm},
    {OpHandle("detach"), batch_detach},
    {OpHandle("batched_custom_function"), batch_first_operand},
    {OpHandle("uniform"), with_longer_shape<kShapeAfter<UniformAttrs>>},
    {OpHandle("normal"), with_longer_shape<kShapeAfter<NormalAttrs>>},
    {OpHandle("randint"), with_longer_shape<kShapeAfter<RandintAttrs>>},
};

}  // namespace

Tensors apply_own_rule(const BatchedCall& call) {
  for (const OwnRule& rule : kRules) {
    if (rule.op.is(call.sample.op)) return rule.run(call);
  }
  return {};
}

}  // namespace oarlock
