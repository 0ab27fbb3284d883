#include "debug/graph/drawing.h"

#include <algorithm>
#include <map>

#include "core/function_ref.h"

namespace oarlock::debug {
namespace {

constexpr size_t kMostBoxes = 400;
constexpr size_t kMostArrows = 700;

// A parameter stands in the Layer that its name gives.
std::pair<std::string_view, std::string_view> layer_and_name(const Graph& graph, int vertex) {
  const std::string_view name = graph.vertices()[vertex].name;
  const size_t dot = graph.vertices()[vertex].node->leaf ? name.rfind('.') : name.npos;
  if (dot == name.npos) return {graph.origin(vertex).layer, name};
  return {name.substr(0, dot), name.substr(dot + 1)};
}

std::string_view first_parts(std::string_view path, int count) {
  size_t end = 0;
  for (int i = 0; i < count && end != path.npos; ++i) end = path.find('.', end + 1);
  return path.substr(0, end);
}

// Vertices with equal keys share a box.
struct Key {
  std::string_view layer;
  std::string_view name;
  const void* mark = nullptr;

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the comparison's 0 for a pointer.
  auto operator<=>(const Key&) const = default;
};

Drawing draw_by(const Graph& graph, const Selection& selection, FunctionRef<Key(int)> key_of) {
  Drawing drawing;
  std::map<Key, int> boxes;
  std::vector<int> box_of(selection.size(), -1);
  for (int vertex = 0; vertex < std::ssize(selection); ++vertex) {
    if (selection[vertex] == Role::kLeftOut) continue;
    const Key key = key_of(vertex);
    const auto [at, is_new] = boxes.try_emplace(key, drawing.boxes.size());
    if (is_new) drawing.boxes.push_back({std::string(key.name), std::string(key.layer)});
    Drawing::Box& box = drawing.boxes[box_of[vertex] = at->second];
    box.health = std::max(box.health, graph.health(vertex));
    box.is_neighbour &= selection[vertex] == Role::kNeighbour;
    box.vertices.push_back(vertex);
  }
  for (const Graph::Link& link : graph.links()) {
    if (shows(selection, link) && box_of[link.from] != box_of[link.to]) {
      drawing.arrows.push_back({box_of[link.from], box_of[link.to], &link});
    }
  }
  return drawing;
}

Key own_key(const Graph& graph, int vertex) {
  const auto [layer, name] = layer_and_name(graph, vertex);
  return {layer, name, &graph.vertices()[vertex]};
}

void merge_parallel_arrows(Drawing& drawing) {
  std::map<std::pair<int, int>, size_t> known;
  std::vector<Drawing::Arrow> merged;
  for (const Drawing::Arrow& arrow : drawing.arrows) {
    const auto [at, is_new] = known.try_emplace({arrow.from, arrow.to}, merged.size());
    if (is_new) {
      merged.push_back(arrow);
      continue;
    }
    Drawing::Arrow& first = merged[at->second];
    first.count += arrow.count;
    if (health_of(arrow.link->gradient) > health_of(first.link->gradient)) first.link = arrow.link;
  }
  drawing.arrows = std::move(merged);
}

bool is_small(const Drawing& drawing) {
  return drawing.boxes.size() <= kMostBoxes && drawing.arrows.size() <= kMostArrows;
}

}  // namespace

Drawing draw(const Graph& graph, const Selection& selection) {
  return draw_by(graph, selection, [&](int vertex) { return own_key(graph, vertex); });
}

Drawing draw_summary(const Graph& graph, const Selection& selection) {
  Drawing drawing;
  const auto fits = [&](const char* merged, FunctionRef<Key(Key, int)> coarsen) {
    drawing = draw_by(graph, selection, [&](int vertex) {
      const Key key = own_key(graph, vertex);
      return vertex == graph.failed() || vertex == graph.first_source() ? key
                                                                        : coarsen(key, vertex);
    });
    if (*merged != 0) merge_parallel_arrows(drawing);
    drawing.merged = merged;
    return is_small(drawing);
  };
  const auto by_line = [&](Key key, int vertex) {
    const Stack& stack = graph.origin(vertex).stack;
    return Key{key.layer, key.name, stack.empty() ? nullptr : stack.front()};
  };
  if (fits("", [](Key key, int) { return key; }) || fits("of one op, Layer and line", by_line)) {
    return drawing;
  }
  for (int depth = 4; depth >= 0; --depth) {
    const auto by_outer_layer = [&](Key key, int vertex) {
      return Key{first_parts(key.layer, depth),
                 graph.vertices()[vertex].node->leaf ? "leaf" : key.name};
    };
    if (fits(depth > 0 ? "of one op and outer Layer" : "of one op", by_outer_layer)) return drawing;
  }
  fits("of all kinds", [](Key, int) { return Key{"", "nodes"}; });
  return drawing;
}

std::string describe_size(const Statistics& gradient) {
  if (!gradient.is_defined) return "no gradient";
  return gradient.is_finite() ? fmt::format("norm {:.4g}", gradient.norm)
                              : describe_counts(gradient);
}

}  // namespace oarlock::debug
