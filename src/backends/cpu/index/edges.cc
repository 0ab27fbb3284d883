// Message passing. A thread owns some rows of the result and takes their edges in order, so sums
// are the same at any thread count, and need neither sorted edges nor atomics.
#include "op/attrs/edges.h"

#include <algorithm>
#include <span>

#include "backends/cpu/index/labels.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "op/kernel.h"

namespace oarlock::cpu {
namespace {

// Rows come in a random order, so each would wait for memory unless asked for early.
constexpr int64_t kEdgesAhead = 8;
// With shorter rows, a thread spends as long on passing over an edge as on taking it.
constexpr int64_t kShortestRowForThreads = 8;

void check_ids(const OpCall& call) {
  const std::array limits = {call.in(0).shape()[0], call.attrs.as<EdgeAttrs>().destinations};
  for (const int i : {kSourcesInput, kDestinationsInput}) {
    if (!call.in(i).defined()) continue;
    for (const int64_t id : std::span(call.input<int64_t>(i), call.in(i).numel())) {
      checked_index(id, limits[i - kSourcesInput], false);
    }
  }
}

struct Edge {
  int64_t number;
  int64_t source;
  int64_t destination;
};

struct Graph {
  explicit Graph(const OpCall& call)
      : sources(call.input<int64_t>(kSourcesInput)),
        destinations(call.input<int64_t>(kDestinationsInput)),
        edges(call.in(kDestinationsInput).numel()),
        groups(call.in(0).shape()[1]),
        width(call.in(0).shape()[2]),
        row(groups * width) {
    check_ids(call);
  }

  Edge operator[](int64_t e) const {
    return {e, sources != nullptr ? sources[e] : e, destinations[e]};
  }

  const int64_t* sources;
  const int64_t* destinations;
  int64_t edges;
  int64_t groups;
  int64_t width;
  int64_t row;
};

template <class T>
void prefetch_row(const T* table, int64_t id, int64_t row) {
  constexpr int64_t kPerLine = 64 / sizeof(T);
  for (int64_t at = 0; at < std::min(row, 8 * kPerLine); at += kPerLine) {
    __builtin_prefetch(table + id * row + at);
  }
}

// Zeroes `out`, and calls visit(edge) on the thread that owns the row `written` of it. The row
// `read` of `table` is fetched ahead.
template <class T, class Visit>
void for_each_owned(const Graph& graph, const Tensor& result, int64_t Edge::*written,
                    const T* table, int64_t Edge::*read, const Visit& visit) {
  if (result.numel() == 0) return;
  T* out = host_data<T>(result);
  const int64_t rows = result.shape()[0];
  const int64_t work =
      graph.row < kShortestRowForThreads ? 0 : graph.row * (graph.edges / rows + 1);
  parallel_for(rows, work, [&](int64_t begin, int64_t end) {
    std::fill(out + begin * graph.row, out + end * graph.row, T{});
    // Owned edges are listed in batches, without a branch that could not be predicted.
    constexpr int64_t kBatch = 1024;
    std::array<int64_t, kBatch> owned;  // NOLINT(*-member-init): only what is listed is read.
    for (int64_t first = 0; first < graph.edges; first += kBatch) {
      int64_t count = 0;
      for (int64_t e = first; e < std::min(first + kBatch, graph.edges); ++e) {
        owned[count] = e;
        count +=
            static_cast<uint64_t>(graph[e].*written - begin) < static_cast<uint64_t>(end - begin);
      }
      for (int64_t i = 0; i < count; ++i) {
        if (i + kEdgesAhead < count) {
          const Edge later = graph[owned[i + kEdgesAhead]];
          prefetch_row(table, later.*read, graph.row);
          prefetch_row(out, later.*written, graph.row);
        }
        visit(graph[owned[i]]);
      }
    }
  });
}

// Integers wrap around.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T plus(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T combine(bool adds, T a, T b) {
  return adds ? plus(a, b)
              : static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

// Sets each element of the edge's destination to merge(that element, its message).
template <class T, class Merge>
void deliver(const OpCall& call, const Graph& graph, Edge edge, const Merge& merge) {
  const int64_t groups = graph.groups;
  const int64_t width = graph.width;
  T* __restrict to = call.output<T>() + edge.destination * graph.row;
  const T* __restrict from = call.input<T>(0) + edge.source * graph.row;
  if (!call.in(1).defined()) {
    for (int64_t i = 0; i < groups * width; ++i) to[i] = merge(to[i], from[i]);
    return;
  }
  const T* numbers = call.input<T>(1) + edge.number * groups;
  const bool adds = call.attrs.as<EdgeAttrs>().adds != 0;
  if (width == 1) {
    for (int64_t i = 0; i < groups; ++i) to[i] = merge(to[i], combine(adds, from[i], numbers[i]));
    return;
  }
  for (int64_t group = 0; group < groups; ++group, to += width, from += width) {
    const T number = numbers[group];
    for (int64_t i = 0; i < width; ++i) to[i] = merge(to[i], combine(adds, from[i], number));
  }
}

template <class Body>
void visit_features(DType dtype, const Body& body) {
  dtype == kInt64 ? body(int64_t{}) : visit_float(dtype, body);
}

// A sparse matrix times a vector. With one term for each edge, listing and prefetching cost more
// than they save.
template <class T>
void sum_single_terms(const OpCall& call, const Graph& graph) {
  T* __restrict out = call.output<T>();
  const T* x = call.input<T>(0);
  const T* numbers = call.input<T>(1);
  std::fill_n(out, call.out().numel(), T{});
  for (int64_t e = 0; e < graph.edges; ++e) {
    T& sum = out[graph.destinations[e]];
    sum = plus(sum, combine(false, x[graph.sources[e]], numbers[e]));
  }
}

void sum_kernel(const OpCall& call) {
  const Graph graph(call);
  visit_features(call.dtype, [&]<class T>(T /*type*/) {
    if (graph.row == 1 && call.in(1).defined() && graph.sources != nullptr) {
      return sum_single_terms<T>(call, graph);
    }
    for_each_owned(graph, call.out(), &Edge::destination, call.input<T>(0), &Edge::source,
                   [&](Edge edge) {
                     deliver<T>(call, graph, edge, [](T sum, T term) { return plus(sum, term); });
                   });
  });
}

// NaN wins.
void extreme_kernel(const OpCall& call) {
  const Graph graph(call);
  if (call.out().numel() == 0) return;
  const bool is_min = call.attrs.as<EdgeAttrs>().is_min != 0;
  const Scratch<bool> is_reached(call.out().shape()[0]);
  std::fill_n(is_reached.data(), call.out().shape()[0], false);
  visit_features(call.dtype, [&]<class T>(T /*type*/) {
    const auto visit = [&](Edge edge) {
      // NOLINTBEGIN(misc-redundant-expression): x != x finds NaN, for integers too.
      if (!std::exchange(is_reached[edge.destination], true)) {
        deliver<T>(call, graph, edge, [](T /*zero*/, T x) { return x; });
      } else if (is_min) {
        deliver<T>(call, graph, edge,
                   [](T best, T x) { return ((x < best) | (x != x)) ? x : best; });
      } else {
        deliver<T>(call, graph, edge,
                   [](T best, T x) { return ((x > best) | (x != x)) ? x : best; });
      }
      // NOLINTEND(misc-redundant-expression)
    };
    for_each_owned(graph, call.out(), &Edge::destination, call.input<T>(0), &Edge::source, visit);
  });
}

void extreme_grad_kernel(const OpCall& call) {
  const Graph graph(call);
  visit_float(call.dtype, [&]<class T>(T /*type*/) {
    const auto visit = [&, row = graph.row](Edge edge) {
      T* __restrict total = call.output<T>() + edge.source * row;
      const T* x = call.input<T>(0) + edge.source * row;
      const T* g = call.input<T>(1) + edge.destination * row;
      const T* extreme = call.input<T>(4) + edge.destination * row;
      for (int64_t i = 0; i < row; ++i) {
        const T term = g[i];
        total[i] += x[i] == extreme[i] ? term : T{};
      }
    };
    for_each_owned(graph, call.out(), &Edge::source, call.input<T>(4), &Edge::destination, visit);
  });
}

// In several chains, which the compiler makes a vector of.
template <class T>
T dot(const T* x, const T* y, int64_t count) {
  constexpr int64_t kChains = 8;
  std::array<T, kChains> sums{};
  int64_t i = 0;
  for (; i + kChains <= count; i += kChains) {
    for (int64_t j = 0; j < kChains; ++j)
      sums[j] = plus(sums[j], combine(false, x[i + j], y[i + j]));
  }
  T total{};
  for (const T sum : sums) total = plus(total, sum);
  for (; i < count; ++i) total = plus(total, combine(false, x[i], y[i]));
  return total;
}

void pairs_kernel(const OpCall& call) {
  const Graph graph(call);
  const bool adds = call.attrs.as<EdgeAttrs>().adds != 0;
  visit_features(call.dtype, [&]<class T>(T /*type*/) {
    parallel_for(graph.edges, graph.row + 4, [&, graph, adds](int64_t begin, int64_t end) {
      const T* first = call.input<T>(0);
      const T* second = call.input<T>(1);
      for (int64_t e = begin; e < end; ++e) {
        if (e + kEdgesAhead < end) {
          prefetch_row(first, graph.sources[e + kEdgesAhead], graph.row);
          prefetch_row(second, graph.destinations[e + kEdgesAhead], graph.row);
        }
        const T* x = first + graph.sources[e] * graph.row;
        const T* y = second + graph.destinations[e] * graph.row;
        T* __restrict out = call.output<T>() + e * graph.groups;
        if (graph.width == 1) {
          for (int64_t i = 0; i < graph.groups; ++i) out[i] = combine(adds, x[i], y[i]);
          continue;
        }
        for (int64_t i = 0; i < graph.groups; ++i) {
          out[i] = dot(x + i * graph.width, y + i * graph.width, graph.width);
        }
      }
    });
  });
}

Kernel edge_kernel(const char* op, void (*run)(const OpCall&), DTypeSet types) {
  return {.op = op,
          .dtypes = types,
          .run = run,
          .check_values = check_ids,
          .checked = input(kSourcesInput) | input(kDestinationsInput)};
}

const RegisterKernels kKernels{
    edge_kernel("propagate_sum", sum_kernel, kFloats | dtypes(kInt64)),
    edge_kernel("propagate_extreme", extreme_kernel, kFloats | dtypes(kInt64)),
    edge_kernel("propagate_extreme_grad", extreme_grad_kernel, kFloats),
    edge_kernel("edge_pairs", pairs_kernel, kFloats | dtypes(kInt64)),
};

}  // namespace
}  // namespace oarlock::cpu
