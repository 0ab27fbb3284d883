// Segment reductions and message passing, on the ops of op/attrs/edges.h. Those store no message.
#include <algorithm>

#include "dispatch/host_read.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/arithmetic.h"
#include "oarlock/ops/elementwise/extrema.h"
#include "oarlock/ops/elementwise/logic.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/ops/geometric.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/reduce/extrema.h"
#include "oarlock/ops/reduce/sum.h"
#include "oarlock/ops/shape/broadcast.h"
#include "op/attrs/edges.h"
#include "ops/autocast/one_op.h"
#include "ops/geometric/edge_dots.h"
#include "ops/geometric/ids.h"

namespace oarlock {
namespace {

constexpr ValueSet kIds = input(kSourcesInput) | input(kDestinationsInput);

struct Edges {
  Tensor sources;
  Tensor destinations;

  int64_t count() const { return destinations.numel(); }
  Edges reversed() const { return {destinations, sources}; }
};

Edges edges_of(const Vjp& c) { return {c.in(kSourcesInput), c.in(kDestinationsInput)}; }

extern const OpDef kPropagateSum;
extern const OpDef kEdgePairs;

Tensor with_unit_width(const Tensor& numbers) {
  return reshape_exactly(numbers, {numbers.shape(0), numbers.shape(1), 1});
}

Tensor rows_at(const Tensor& x, const Tensor& ids) { return ids.defined() ? take(x, ids) : x; }

// Row d is the sum of x[source] * number over the edges into d.
Tensor propagate_sum(const Tensor& x, const Tensor& numbers, const Edges& edges, int64_t rows) {
  if (!edges.destinations.defined()) return take(x, edges.sources);  // The reverse of segments.
  return apply(kPropagateSum, {x, numbers, edges.sources, edges.destinations}, EdgeAttrs{rows});
}

Tensor edge_pairs(const Tensor& x, const Tensor& y, const Edges& edges, bool adds) {
  return apply(kEdgePairs, {x, y, edges.sources, edges.destinations}, EdgeAttrs{y.shape(0), adds});
}

void infer_propagate(OpCall& call) {
  const Tensor& x = call.in(0);
  call.add_output({call.attrs.as<EdgeAttrs>().destinations, x.shape(1), x.shape(2)}, x.dtype());
}

void propagate_sum_rule(Vjp& c) {
  const Edges edges = edges_of(c);
  if (c.needs(0)) c.set(0, propagate_sum(c.g(), c.in(1), edges.reversed(), c.shape(0)[0]));
  if (c.needs(1)) c.set(1, edge_pairs(c.in(0), c.g(), edges, false));
}

// Numbers come only with sources.
const OpDef kPropagateSum{
    .name = "propagate_sum",
    .infer = infer_propagate,
    .linear_in = {input(0)},
    .saves = {input(1) | kIds, input(0) | kIds},
    .vjp = propagate_sum_rule,
};

void edge_pairs_rule(Vjp& c) {
  const Edges edges = edges_of(c);
  for (const int i : {0, 1}) {
    if (!c.needs(i)) continue;
    const Edges inward = i == 0 ? edges.reversed() : edges;
    const int64_t rows = c.shape(i)[0];
    c.set(i, c.attrs.as<EdgeAttrs>().adds != 0
                 ? propagate_sum(with_unit_width(c.g()), {}, {{}, inward.destinations}, rows)
                 : propagate_sum(c.in(1 - i), c.g(), inward, rows));
  }
}

// It adds only at a width of 1.
const OpDef kEdgePairs{
    .name = "edge_pairs",
    .infer =
        [](OpCall& call) {
          call.add_output({call.in(kSourcesInput).numel(), call.in(0).shape(1)},
                          call.in(0).dtype());
        },
    .saves = {input(1) | kIds, input(0) | kIds},
    .vjp = edge_pairs_rule,
};

const OpDef kPropagateExtremeGrad{
    .name = "propagate_extreme_grad",
    .infer = infer_like_input,
    .linear_in = {input(1)},
    .vjp = NoRule::kFirstOrderOnly,
};

void propagate_extreme_rule(Vjp& c) {
  const Edges edges = edges_of(c);
  const Tensor numbers = c.in(1);
  if (!numbers.defined() && c.may_fuse()) {
    return c.set(0, apply(kPropagateExtremeGrad,
                          {c.in(0), c.g(), edges.sources, edges.destinations, c.out()}, c.attrs));
  }
  const bool multiplies = numbers.defined() && c.attrs.as<EdgeAttrs>().adds == 0;
  const Tensor sent = rows_at(c.in(0), edges.sources);
  const Tensor messages = !numbers.defined() ? sent
                          : multiplies       ? sent * with_unit_width(numbers)
                                             : sent + with_unit_width(numbers);
  const Tensor g =
      where(messages == take(c.out(), edges.destinations), take(c.g(), edges.destinations), 0);
  if (c.needs(0)) {
    const Tensor each = multiplies ? g * with_unit_width(numbers) : g;
    c.set(0, edges.sources.defined() ? propagate_sum(each, {}, {{}, edges.sources}, c.shape(0)[0])
                                     : each);
  }
  if (c.needs(1)) c.set(1, sum(multiplies ? g * sent : g, {2}));
}

const OpDef kPropagateExtreme{
    .name = "propagate_extreme",
    .infer = infer_propagate,
    .saves = {kAllInputs | output(), kAllInputs | output()},
    .vjp = propagate_extreme_rule,
};

// x in a dtype that the kernels have.
Tensor widened(const Tensor& x, std::string_view op) {
  check_type(is_integer(x.dtype()) || is_floating(x.dtype()), op,
             "features must be integers or floats, not {}", x.dtype());
  check(x.ndim() > 0, op, "features need an axis of nodes or edges, but have the shape []");
  return cast(x, is_integer(x.dtype()) ? kInt64 : is_half(x.dtype()) ? kFloat32 : x.dtype());
}

Shape features_of(const Tensor& x) { return {x.shape().begin() + 1, x.shape().end()}; }

Shape with_rows(int64_t rows, const Shape& features) {
  Shape shape{rows};
  shape.append(features.begin(), features.end());
  return shape;
}

// The shape of x's features, with leading ones up to `rank` axes.
Shape aligned_features(const Tensor& x, int rank) {
  Shape features(rank - (x.ndim() - 1), 1);
  features.append(x.shape().begin() + 1, x.shape().end());
  return features;
}

// x with these features, as [rows, groups, width]. The first `group_axes` make the groups.
Tensor grouped(const Tensor& x, const Shape& features, int group_axes) {
  const int64_t rows = x.shape(0);
  const Tensor aligned = reshape_exactly(x, with_rows(rows, aligned_features(x, features.size())));
  const Shape full = with_rows(rows, features);
  return reshape_exactly(
      aligned.shape() == full ? aligned : expand(aligned, full),
      {rows, product(features, 0, group_axes), product(features, group_axes, features.size())});
}

Tensor mean_of(const Tensor& sums, const Edges& edges) {
  const Tensor ones_sent = ones({edges.count(), 1, 1}, kInt64);
  const Tensor counts =
      maximum(propagate_sum(ones_sent, {}, {{}, edges.destinations}, sums.shape(0)), 1);
  if (is_floating(sums.dtype())) return sums / cast(counts, sums.dtype());
  return sign(sums) * floor_divide(abs(sums), counts);
}

Tensor aggregate(const Tensor& x, const Tensor& numbers, bool adds, const Edges& edges,
                 Aggregation aggregation, int64_t rows) {
  if (aggregation == Aggregation::kMax || aggregation == Aggregation::kMin) {
    return apply(kPropagateExtreme, {x, numbers, edges.sources, edges.destinations},
                 EdgeAttrs{rows, adds, aggregation == Aggregation::kMin});
  }
  Tensor sums = propagate_sum(x, adds ? Tensor() : numbers, edges, rows);
  if (adds) {
    sums = sums + propagate_sum(with_unit_width(numbers), {}, {{}, edges.destinations}, rows);
  }
  return aggregation == Aggregation::kMean ? mean_of(sums, edges) : sums;
}

Tensor aggregate_rows(const OpDef& op, const Tensor& given, const Edges& edges,
                      Aggregation aggregation, int64_t rows) {
  return as_one_op(op, given, [&](const Tensor& x) {
    const Tensor wide = widened(x, op.name);
    const Shape features = features_of(x);
    const Tensor reduced =
        aggregate(grouped(wide, features, 0), {}, false, edges, aggregation, rows);
    return cast(reshape_exactly(reduced, with_rows(rows, features)), x.dtype());
  });
}

const OpDef kSegmentPool = composite("segment_pool");
const OpDef kSendURecv = composite("send_u_recv");
const OpDef kSendUERecv = composite("send_ue_recv");
const OpDef kSendUV = composite("send_uv");

Tensor segment_pool(const Tensor& x, const Tensor& given_ids, Aggregation aggregation) {
  const Tensor ids = id_vector(given_ids, "segment_ids", kSegmentPool.name);
  check(x.ndim() > 0 && x.shape(0) == ids.numel(), kSegmentPool.name,
        "there are {} ids for data of the shape {}", ids.numel(), x.shape());
  const int64_t last = ids.numel() > 0 ? std::max<int64_t>(read_scalar(max(ids)).to_int(), -1) : -1;
  return aggregate_rows(kSegmentPool, x, {{}, ids}, aggregation,
                        checked_add(last, 1, kSegmentPool.name));
}

Edges checked_edges(const Tensor& sources, const Tensor& destinations, std::string_view op) {
  Edges edges{id_vector(sources, "src_index", op), id_vector(destinations, "dst_index", op)};
  check(sources.numel() == destinations.numel(), op, "there are {} sources and {} destinations",
        sources.numel(), destinations.numel());
  return edges;
}

// What the messages of two operands are made from: a sum or a product.
struct Operands {
  Operands(const Tensor& first, const Tensor& second, Message message, std::string_view op)
      : x(widened(first, op)),
        y(widened(second, op)),
        adds(message == Message::kAdd || message == Message::kSubtract) {
    check(first.dtype() == second.dtype(), op, "x is {}, but y is {}", first.dtype(),
          second.dtype());
    check_type(message != Message::kDivide || is_floating(x.dtype()), op,
               "only floats can be divided, not {}", first.dtype());
    if (message == Message::kSubtract) y = -y;
    if (message == Message::kDivide) y = reciprocal(y);
    features = broadcast_shapes(broadcast_shapes(features_of(x), features_of(y), op), {1}, op);
    checked_numel(features, op);
  }

  Tensor x;
  Tensor y;
  bool adds;
  Shape features;
};

template <class Enum>
Enum parse(std::string_view text, const char* role, const std::array<std::string_view, 4>& names) {
  const auto* found = std::ranges::find(names, text);
  check(found != names.end(), {}, "{} must be '{}', '{}', '{}' or '{}', got '{}'", role, names[0],
        names[1], names[2], names[3], text);
  return static_cast<Enum>(found - names.begin());
}

Aggregation parse_aggregation(std::string_view text) {
  return parse<Aggregation>(text, "reduce_op", {"sum", "mean", "max", "min"});
}

Message parse_message(std::string_view text) {
  return parse<Message>(text, "message_op", {"add", "sub", "mul", "div"});
}

// As in Paddle, a size that is not positive counts as none.
std::optional<int64_t> if_positive(std::optional<int64_t> size) {
  return size > 0 ? size : std::nullopt;
}

constexpr const char* kSegmentParameters = "data, segment_ids, name=None";

const Exports kSegmentExports{
    "geometric.math",
    {
        {"segment_sum", &segment_sum, kSegmentParameters, kFunction,
         "Row i is the sum of the rows of `data` whose id is i. The ids need not be sorted."},
        {"segment_mean", &segment_mean, kSegmentParameters, kFunction,
         "Row i is the mean of the rows of `data` whose id is i, or zero if there are none."},
        {"segment_max", &segment_max, kSegmentParameters, kFunction,
         "Row i is the maximum of the rows of `data` whose id is i, or zero if there are none."},
        {"segment_min", &segment_min, kSegmentParameters, kFunction,
         "Row i is the minimum of the rows of `data` whose id is i, or zero if there are none."},
    },
};

const Exports kMessageExports{
    "geometric.message_passing.send_recv",
    {
        {"send_u_recv",
         +[](const Tensor& x, const Tensor& sources, const Tensor& destinations,
             std::string_view reduction, std::optional<int64_t> rows) {
           return send_u_recv(x, sources, destinations, parse_aggregation(reduction),
                              if_positive(rows));
         },
         "x, src_index, dst_index, reduce_op='sum', out_size=None, name=None", kFunction,
         "Sends rows of x along the edges, and takes their 'sum', 'mean', 'max' or 'min' at each "
         "destination. The result has `out_size` rows, or as many as x."},
        {"send_ue_recv",
         +[](const Tensor& x, const Tensor& y, const Tensor& sources, const Tensor& destinations,
             std::string_view message, std::string_view reduction, std::optional<int64_t> rows) {
           return send_ue_recv(x, y, sources, destinations, parse_message(message),
                               parse_aggregation(reduction), if_positive(rows));
         },
         "x, y, src_index, dst_index, message_op='add', reduce_op='sum', out_size=None, name=None",
         kFunction,
         "As `send_u_recv`, but each edge first combines its row of x with its own row of y, by "
         "'add', 'sub', 'mul' or 'div'."},
        {"send_uv",
         +[](const Tensor& x, const Tensor& y, const Tensor& sources, const Tensor& destinations,
             std::string_view message) {
           return send_uv(x, y, sources, destinations, parse_message(message));
         },
         "x, y, src_index, dst_index, message_op='add', name=None", kFunction,
         "For each edge, x at its source and y at its destination, combined by 'add', 'sub', 'mul' "
         "or 'div'."},
    },
};

}  // namespace

Tensor segment_sum(const Tensor& x, const Tensor& ids) {
  return segment_pool(x, ids, Aggregation::kSum);
}

Tensor segment_mean(const Tensor& x, const Tensor& ids) {
  return segment_pool(x, ids, Aggregation::kMean);
}

Tensor segment_max(const Tensor& x, const Tensor& ids) {
  return segment_pool(x, ids, Aggregation::kMax);
}

Tensor segment_min(const Tensor& x, const Tensor& ids) {
  return segment_pool(x, ids, Aggregation::kMin);
}

Tensor send_u_recv(const Tensor& x, const Tensor& sources, const Tensor& destinations,
                   Aggregation aggregation, std::optional<int64_t> rows) {
  return aggregate_rows(kSendURecv, x, checked_edges(sources, destinations, kSendURecv.name),
                        aggregation, rows.value_or(x.ndim() > 0 ? x.shape(0) : 0));
}

Tensor send_ue_recv(const Tensor& x, const Tensor& edges, const Tensor& sources,
                    const Tensor& destinations, Message message, Aggregation aggregation,
                    std::optional<int64_t> rows) {
  const std::string_view op = kSendUERecv.name;
  const Edges graph = checked_edges(sources, destinations, op);
  return as_one_op(kSendUERecv, x, edges, [&](const Tensor& first, const Tensor& second) {
    const Operands given(first, second, message, op);
    check(second.shape(0) == graph.count(), op, "y has the shape {}, but there are {} edges",
          second.shape(), graph.count());
    // An edge's number serves all features along the last axes, where its own length is 1.
    const Shape own = aligned_features(second, given.features.size());
    int group_axes = own.size();
    while (group_axes > 0 && own[group_axes - 1] == 1) --group_axes;
    const Shape groups(given.features.begin(), given.features.begin() + group_axes);
    const Shape leading = with_rows(graph.count(), {own.begin(), own.begin() + group_axes});
    const Tensor numbers =
        reshape_exactly(grouped(reshape_exactly(given.y, leading), groups, group_axes),
                        {graph.count(), product(groups, 0, group_axes)});
    const Tensor reduced = aggregate(grouped(given.x, given.features, group_axes), numbers,
                                     given.adds, graph, aggregation, rows.value_or(first.shape(0)));
    return cast(reshape_exactly(reduced, with_rows(reduced.shape(0), given.features)),
                first.dtype());
  });
}

Tensor edge_dots(const Tensor& x, const Tensor& y, const Tensor& sources,
                 const Tensor& destinations) {
  const auto as_one_group = [](const Tensor& rows) {
    return grouped(widened(rows, kEdgePairs.name), features_of(rows), 0);
  };
  const Tensor dots = edge_pairs(as_one_group(x), as_one_group(y), {sources, destinations}, false);
  return cast(reshape_exactly(dots, {sources.numel()}), x.dtype());
}

Tensor send_uv(const Tensor& x, const Tensor& y, const Tensor& sources, const Tensor& destinations,
               Message message) {
  const Edges edges = checked_edges(sources, destinations, kSendUV.name);
  return as_one_op(kSendUV, x, y, [&](const Tensor& first, const Tensor& second) {
    const Operands given(first, second, message, kSendUV.name);
    const Shape& features = given.features;
    const Tensor pairs = edge_pairs(grouped(given.x, features, features.size()),
                                    grouped(given.y, features, features.size()), edges, given.adds);
    return cast(reshape_exactly(pairs, with_rows(edges.count(), features)), first.dtype());
  });
}

}  // namespace oarlock
