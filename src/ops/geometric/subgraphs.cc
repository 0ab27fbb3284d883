// Sampling neighbours, and numbering them. Sizes depend on values, so these work on the host.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <unordered_map>

#include "oarlock/ops/creation/from_host.h"
#include "oarlock/ops/geometric.h"
#include "oarlock/ops/indexing.h"
#include "oarlock/ops/random.h"
#include "ops/geometric/ids.h"

namespace oarlock {
namespace {

using Ids = std::vector<int64_t>;

Ids read_ids(const Tensor& ids, std::string_view role, std::string_view op) {
  return id_vector(ids, role, op).to_vector<int64_t>();
}

Tensor ids_like(const Ids& ids, const Tensor& model, DType dtype) {
  return cast(from_host(ids.data(), {std::ssize(ids)}, kInt64), dtype).to(model.place());
}

// A whole graph may be huge, so only the entries that are asked for are read.
Tensor entries_at(const Tensor& vector, const Ids& positions) {
  return take(reshape_exactly(make_alias(vector), {vector.numel()}),
              ids_like(positions, vector, kInt64));
}

// The edges into one node.
struct Span {
  int64_t begin;
  int64_t size;
};

std::vector<Span> spans_of(const CompressedGraph& graph, const Tensor& nodes, std::string_view op) {
  const int64_t edges = graph.rows.numel();
  for (const Tensor* ids : {&graph.rows, &graph.starts, &graph.edge_ids}) {
    check(!ids->defined() ||
              (is_integer(ids->dtype()) && ids->ndim() > 0 && ids->shape(0) == ids->numel()),
          op, "row, colptr and eids must be vectors or columns of integers");
  }
  check(!graph.edge_ids.defined() || graph.edge_ids.numel() == edges, op,
        "eids must have an entry for each of the {} edges", edges);
  Ids positions;
  for (const int64_t node : read_ids(nodes, "input_nodes", op)) {
    check(node >= 0 && node < graph.starts.numel() - 1, op, "the node {} is outside [0, {})", node,
          graph.starts.numel() - 1);
    positions.insert(positions.end(), {node, node + 1});
  }
  const Ids bounds = entries_at(graph.starts, positions).to_vector<int64_t>();
  std::vector<Span> spans;
  for (size_t i = 0; i < bounds.size(); i += 2) {
    check(bounds[i] >= 0 && bounds[i] <= bounds[i + 1] && bounds[i + 1] <= edges, op,
          "colptr gives the node {} the edges [{}, {}), of {}", positions[i], bounds[i],
          bounds[i + 1], edges);
    spans.push_back({bounds[i], bounds[i + 1] - bounds[i]});
  }
  return spans;
}

bool takes_all(Span span, int64_t count) { return count < 0 || span.size <= count; }

void append_all(Span span, Ids& edges) {
  for (int64_t i = 0; i < span.size; ++i) edges.push_back(span.begin + i);
}

// choose(span, edges) appends `count` edges of a node that has more.
template <class Choose>
Neighbors gather_neighbors(const CompressedGraph& graph, const std::vector<Span>& spans,
                           int64_t count, const Choose& choose) {
  Ids edges;
  Ids counts;
  for (const Span span : spans) {
    takes_all(span, count) ? append_all(span, edges) : choose(span, edges);
    counts.push_back(takes_all(span, count) ? span.size : count);
  }
  return {entries_at(graph.rows, edges), ids_like(counts, graph.rows, kInt32),
          graph.edge_ids.defined() ? entries_at(graph.edge_ids, edges) : Tensor()};
}

CompressedGraph graph_of(const Tensor& rows, const Tensor& starts, const Tensor& edge_ids,
                         bool returns_ids) {
  check(edge_ids.defined() || !returns_ids, {}, "return_eids=True needs eids");
  return {rows, starts, returns_ids ? edge_ids : Tensor()};
}

TensorOrTuple as_tuple(const Neighbors& found) {
  std::vector<Tensor> results{found.nodes, found.counts};
  if (found.edge_ids.defined()) results.push_back(found.edge_ids);
  return results;
}

TensorOrTuple as_tuple(const Subgraph& graph) {
  return std::vector{graph.sources, graph.destinations, graph.nodes};
}

// The buffers are scratch space for Paddle's GPU kernels, and have no bearing on results.
const Exports kSamplingExports{
    "geometric.sampling.neighbors",
    {
        {"sample_neighbors",
         +[](const Tensor& rows, const Tensor& starts, const Tensor& nodes, int64_t count,
             const Tensor& edge_ids, bool returns_ids, const Tensor& /*buffer*/) {
           return as_tuple(
               sample_neighbors(graph_of(rows, starts, edge_ids, returns_ids), nodes, count));
         },
         "row, colptr, input_nodes, sample_size=-1, eids=None, return_eids=False, "
         "perm_buffer=None, name=None",
         kFunction,
         "Draws up to `sample_size` neighbours of each input node v, from "
         "`row[colptr[v]:colptr[v + 1]]`. Gives them, their counts, and if asked their `eids`."},
        {"weighted_sample_neighbors",
         +[](const Tensor& rows, const Tensor& starts, const Tensor& weights, const Tensor& nodes,
             int64_t count, const Tensor& edge_ids, bool returns_ids) {
           return as_tuple(weighted_sample_neighbors(graph_of(rows, starts, edge_ids, returns_ids),
                                                     weights, nodes, count));
         },
         "row, colptr, edge_weight, input_nodes, sample_size=-1, eids=None, return_eids=False, "
         "name=None",
         kFunction,
         "As `sample_neighbors`, with each next edge drawn in proportion to its weight."},
    },
};

constexpr const char* kReindexParameters =
    "x, neighbors, count, value_buffer=None, index_buffer=None, name=None";

const Exports kReindexExports{
    "geometric.reindex",
    {
        {"reindex_graph",
         +[](const Tensor& nodes, const Tensor& neighbors, const Tensor& counts,
             const Tensor& /*values*/, const Tensor& /*indices*/) {
           return as_tuple(reindex_graph(nodes, neighbors, counts));
         },
         kReindexParameters, kFunction,
         "Numbers the nodes x from 0, and then their neighbours as they first appear. Gives the "
         "sources and destinations of the edges in those numbers, and the former number of each."},
        {"reindex_heter_graph",
         +[](const Tensor& nodes, const std::vector<Tensor>& neighbors,
             const std::vector<Tensor>& counts, const Tensor& /*values*/,
             const Tensor& /*indices*/) {
           return as_tuple(reindex_heter_graph(nodes, neighbors, counts));
         },
         kReindexParameters, kFunction,
         "As `reindex_graph`, with neighbours and counts for each kind of edge."},
    },
};

}  // namespace

Neighbors sample_neighbors(const CompressedGraph& graph, const Tensor& nodes, int64_t count) {
  const std::vector<Span> spans = spans_of(graph, nodes, "sample_neighbors");
  int64_t draws = 0;
  for (const Span span : spans) draws += takes_all(span, count) ? 0 : count;
  const std::vector<double> shares = rand({draws}, kFloat64).to_vector<double>();
  const double* share = shares.data();
  // The first steps of Fisher and Yates's shuffle. Only the positions that it has moved are kept.
  return gather_neighbors(graph, spans, count, [&](Span span, Ids& edges) {
    std::unordered_map<int64_t, int64_t> moved;
    const auto at = [&](int64_t i) -> int64_t& { return moved.try_emplace(i, i).first->second; };
    for (int64_t i = 0; i < count; ++i) {
      const int64_t chosen =
          i + static_cast<int64_t>(*share++ * static_cast<double>(span.size - i));
      edges.push_back(span.begin + std::exchange(at(chosen), at(i)));
    }
  });
}

Neighbors weighted_sample_neighbors(const CompressedGraph& graph, const Tensor& weights,
                                    const Tensor& nodes, int64_t count) {
  constexpr std::string_view kOp = "weighted_sample_neighbors";
  const std::vector<Span> spans = spans_of(graph, nodes, kOp);
  check(is_floating(weights.dtype()) && weights.numel() >= graph.rows.numel(), kOp,
        "edge_weight must be a float for each of the {} edges, not {} of the shape {}",
        graph.rows.numel(), weights.dtype(), weights.shape());
  Ids candidates;
  for (const Span span : spans) {
    if (!takes_all(span, count)) append_all(span, candidates);
  }
  // Edges arrive after exponential waits with their weights as rates; the first ones win.
  std::vector<double> waits = rand({std::ssize(candidates)}, kFloat64).to_vector<double>();
  const std::vector<double> rates = entries_at(weights, candidates).to_vector<double>();
  for (size_t i = 0; i < waits.size(); ++i) {
    check(rates[i] >= 0, kOp, "the weight {} is negative or NaN", rates[i]);
    waits[i] = rates[i] > 0 ? -std::log1p(-waits[i]) / rates[i] : HUGE_VAL;
  }
  const double* wait = waits.data();
  return gather_neighbors(graph, spans, count, [&](Span span, Ids& edges) {
    Ids order(span.size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + count, {}, [&](int64_t i) { return wait[i]; });
    for (const int64_t i : std::span(order).first(count)) edges.push_back(span.begin + i);
    wait += span.size;
  });
}

Subgraph reindex_graph(const Tensor& nodes, const Tensor& neighbors, const Tensor& counts) {
  return reindex_heter_graph(nodes, {neighbors}, {counts});
}

Subgraph reindex_heter_graph(const Tensor& nodes, const std::vector<Tensor>& neighbors,
                             const std::vector<Tensor>& counts) {
  constexpr std::string_view kOp = "reindex_graph";
  check(neighbors.size() == counts.size(), kOp, "there are {} lists of neighbours and {} of counts",
        neighbors.size(), counts.size());
  const Ids centres = read_ids(nodes, "x", kOp);
  Ids former = centres;
  std::unordered_map<int64_t, int64_t> numbers;
  for (int64_t i = 0; i < std::ssize(centres); ++i) numbers[centres[i]] = i;
  Ids sources;
  Ids destinations;
  for (size_t kind = 0; kind < counts.size(); ++kind) {
    check(neighbors[kind].dtype() == nodes.dtype(), kOp, "x is {}, but the neighbours are {}",
          nodes.dtype(), neighbors[kind].dtype());
    for (const int64_t node : read_ids(neighbors[kind], "neighbors", kOp)) {
      const auto [entry, is_new] = numbers.try_emplace(node, std::ssize(former));
      if (is_new) former.push_back(node);
      sources.push_back(entry->second);
    }
    const Ids sizes = read_ids(counts[kind], "count", kOp);
    check(sizes.size() == centres.size(), kOp, "there are {} counts for {} nodes", sizes.size(),
          centres.size());
    bool fits = true;
    for (size_t i = 0; i < sizes.size() && fits; ++i) {
      fits = sizes[i] >= 0 && sizes[i] <= std::ssize(sources) - std::ssize(destinations);
      if (fits) destinations.insert(destinations.end(), sizes[i], numbers[centres[i]]);
    }
    check(fits && destinations.size() == sources.size(), kOp,
          "the counts do not add up to the {} neighbours", neighbors[kind].numel());
  }
  const auto result = [&](const Ids& ids) { return ids_like(ids, nodes, nodes.dtype()); };
  return {result(sources), result(destinations), result(former)};
}

}  // namespace oarlock
