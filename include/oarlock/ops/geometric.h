// Learning on graphs. Edge e goes from node sources[e] to node destinations[e], and the first axis
// of a tensor of features counts nodes or edges. Results do not depend on the thread count.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oarlock/tensor.h"

namespace oarlock {

// A row that receives nothing is zero. The mean of integers is rounded towards zero. All messages
// that tie for an extreme get its whole gradient.
enum class Aggregation : uint8_t { kSum, kMean, kMax, kMin };
// The features of the two operands broadcast. As in Paddle, a vector counts as one column.
enum class Message : uint8_t { kAdd, kSubtract, kMultiply, kDivide };

// Row i reduces the rows of x whose id is i. The largest id gives the last row.
Tensor segment_sum(const Tensor& x, const Tensor& ids);
Tensor segment_mean(const Tensor& x, const Tensor& ids);
Tensor segment_max(const Tensor& x, const Tensor& ids);
Tensor segment_min(const Tensor& x, const Tensor& ids);

// Each destination reduces the features of its sources. There are `rows` of them, or as many as in
// x.
Tensor send_u_recv(const Tensor& x, const Tensor& sources, const Tensor& destinations,
                   Aggregation aggregation = Aggregation::kSum, std::optional<int64_t> rows = {});
// The same, after combining each source's features with those of the edge.
Tensor send_ue_recv(const Tensor& x, const Tensor& edges, const Tensor& sources,
                    const Tensor& destinations, Message message = Message::kAdd,
                    Aggregation aggregation = Aggregation::kSum, std::optional<int64_t> rows = {});
// For each edge, x at its source combined with y at its destination.
Tensor send_uv(const Tensor& x, const Tensor& y, const Tensor& sources, const Tensor& destinations,
               Message message = Message::kAdd);

// The sources of the edges into node v are rows[starts[v]] up to rows[starts[v + 1]].
struct CompressedGraph {
  Tensor rows;
  Tensor starts;
  Tensor edge_ids = {};
};
struct Neighbors {
  Tensor nodes;     // Those of each node in turn.
  Tensor counts;    // For each node, as int32.
  Tensor edge_ids;  // If the graph has them.
};
// Up to `count` edges into each of `nodes`, without repeats; all of them if it is negative.
Neighbors sample_neighbors(const CompressedGraph& graph, const Tensor& nodes, int64_t count = -1);
// Each next edge is drawn in proportion to its weight.
Neighbors weighted_sample_neighbors(const CompressedGraph& graph, const Tensor& weights,
                                    const Tensor& nodes, int64_t count = -1);

struct Subgraph {
  Tensor sources;
  Tensor destinations;
  Tensor nodes;  // The former number of each node.
};
// Numbers `nodes` from 0, and then their neighbours as they first appear.
Subgraph reindex_graph(const Tensor& nodes, const Tensor& neighbors, const Tensor& counts);
// The same for several kinds of edges, which the result lists in turn.
Subgraph reindex_heter_graph(const Tensor& nodes, const std::vector<Tensor>& neighbors,
                             const std::vector<Tensor>& counts);

}  // namespace oarlock
