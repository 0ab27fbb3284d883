// Differentiable collectives. Each is linear, and its gradient is another of them.
#include "distributed/launch.h"
#include "oarlock/distributed/model_parallel.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/shape/reshape.h"
#include "oarlock/ops/shape/transpose.h"
#include "ops/autocast/state.h"
#include "ops/common.h"

namespace oarlock::distributed {
namespace {

// The op that follows needs the result at once, so another stream would gain nothing.
Options on_compute_stream(const Group& group) { return {.group = group, .use_calc_stream = true}; }

Tensor summed(const Tensor& x, int64_t /*axis*/, const Group& group) {
  return result_of({Collective::kAllReduce, x, x}, on_compute_stream(group));
}

Tensor copied(const Tensor& x, int64_t /*axis*/, const Group& /*group*/) { return clone(x); }

// Between [..., ranks * length, ...] and [ranks, ..., length, ...].
Tensor as_blocks(const Tensor& x, int64_t axis, const Group& group) {
  check(x.shape(axis) % group.size() == 0, {}, "axis {} of {} cannot be split between {} ranks",
        axis, x.shape(), group.size());
  Shape shape;
  for (int i = 0; i < x.ndim(); ++i) {
    if (i == axis) shape.push_back(group.size());
    shape.push_back(x.shape(i) / (i == axis ? group.size() : 1));
  }
  return moveaxis(reshape_exactly(x, shape), axis, 0);
}

Tensor from_blocks(const Tensor& blocks, int64_t axis) {
  return flatten(moveaxis(blocks, 0, axis), axis, axis + 1);
}

Tensor joined(const Tensor& x, int64_t axis, const Group& group) {
  return from_blocks(result_of({Collective::kAllGather, x, x}, on_compute_stream(group)), axis);
}

Tensor own_part(const Tensor& x, int64_t axis, const Group& group) {
  return clone(as_blocks(x, axis, group)[group.rank()]);
}

Tensor summed_part(const Tensor& x, int64_t axis, const Group& group) {
  const Tensor blocks = as_blocks(x, axis, group);
  return result_of({Collective::kReduceScatter, blocks[0], blocks}, on_compute_stream(group));
}

Tensor exchanged(const Tensor& x, int64_t axis, const Group& group) {
  const Tensor blocks = as_blocks(x, axis, group);
  return from_blocks(
      result_of({Collective::kAllToAll, blocks[0], blocks}, on_compute_stream(group)), axis);
}

struct MapAttrs {
  int64_t map;
  int64_t axis;
  int64_t communicator;
};

enum Map : uint8_t {
  kSum,
  kConcat,
  kSumAndSplit,
  kExchange,
  kToPrivate,
  kSumToShared,
  kSplitToPrivate,
  kConcatToShared
};

void rule(Vjp& c);

struct LinearMap {
  LinearMap(const char* name, Tensor (*compute)(const Tensor&, int64_t, const Group&), Map adjoint)
      : op{.name = name, .kind = OpKind::kCollective, .vjp = rule},
        compute(compute),
        adjoint(adjoint) {}

  OpDef op;
  Tensor (*compute)(const Tensor& x, int64_t axis, const Group& group);
  Map adjoint;
};

const std::array<LinearMap, 8> kMaps = {{
    {"sum_over_ranks", summed, kSum},
    {"concat_over_ranks", joined, kSumAndSplit},
    {"sum_and_split", summed_part, kConcat},
    {"exchange_parts", exchanged, kExchange},
    {"to_private", copied, kSumToShared},
    {"sum_to_shared", summed, kToPrivate},
    {"split_to_private", own_part, kConcatToShared},
    {"concat_to_shared", joined, kSplitToPrivate},
}};

Tensor run(Map which, const Tensor& x, std::optional<int64_t> axis, const Group& group) try {
  const LinearMap& map = kMaps[which];
  const int number = communicator_of(group, {}).number;
  const int64_t wrapped = axis ? normalize_axis(*axis, x.ndim(), {}) : 0;
  check(!axis || x.ndim() > 0, {}, "a 0-d tensor has no axis");
  Tensor result;
  {
    const NoGrad no_grad;
    const AutoCastOff off;
    result = make_alias(map.compute(x, wrapped, group));
  }
  attach_rule(map.op, {x}, MapAttrs{which, axis ? wrapped : -1, number}, result);
  return result;
} catch (Error& error) {
  error.blame(kMaps[which].op.name);
  throw;
}

void rule(Vjp& c) {
  const auto& attrs = c.attrs.as<MapAttrs>();
  c.set(0, run(kMaps[attrs.map].adjoint, c.g(),
               attrs.axis >= 0 ? std::optional(attrs.axis) : std::nullopt,
               Group(communicator_at(attrs.communicator))));
}

}  // namespace

Tensor sum_over_ranks(const Tensor& x, const Group& group) { return run(kSum, x, {}, group); }

Tensor concat_over_ranks(const Tensor& x, int64_t axis, const Group& group) {
  return run(kConcat, x, axis, group);
}

Tensor sum_and_split(const Tensor& x, int64_t axis, const Group& group) {
  return run(kSumAndSplit, x, axis, group);
}

Tensor exchange_parts(const Tensor& x, int64_t axis, const Group& group) {
  return run(kExchange, x, axis, group);
}

Tensor to_private(const Tensor& x, const Group& group) { return run(kToPrivate, x, {}, group); }

Tensor sum_to_shared(const Tensor& x, const Group& group) {
  return run(kSumToShared, x, {}, group);
}

Tensor split_to_private(const Tensor& x, int64_t axis, const Group& group) {
  return run(kSplitToPrivate, x, axis, group);
}

Tensor concat_to_shared(const Tensor& x, int64_t axis, const Group& group) {
  return run(kConcatToShared, x, axis, group);
}

}  // namespace oarlock::distributed
