// Writes a drawing as DOT.
#include <algorithm>
#include <array>

#include "debug/graph/drawing.h"
#include "debug/json.h"

namespace oarlock::debug {
namespace {

// One line of a quoted label. Graphviz reads backslashes and HTML entities in those, and refuses
// long strings and bytes that are not UTF-8.
std::string escaped(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string result;
  for (const char c : valid_utf8(text.substr(0, kLongest))) {
    if (c == '&') {
      result += "&amp;";
    } else if (c == '\n') {
      result += "\\\\n";
    } else if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') {
      result += '?';
    } else {
      if (c == '"' || c == '\\') result += '\\';
      result += c;
    }
  }
  return text.size() > kLongest ? result + "..." : result;
}

// By health. The page's legend repeats them.
constexpr std::array kFills = {"#ffffff", "#f1f1f1", "#cfe3ff", "#ffdfb0", "#ff9f40", "#ff8080"};
constexpr std::array kStrokes = {"#555555", "#999999", "#2f6fd0", "#d96d00", "#d96d00", "#c00000"};

std::string label_of(const Drawing::Box& box, const Graph& graph, DotStyle style) {
  std::string label = escaped(box.name);
  if (box.vertices.size() > 1) return fmt::format("{} x {}", label, box.vertices.size());
  const int vertex = box.vertices[0];
  if (style != DotStyle::kPage) {
    label += fmt::format("\\n{}", static_cast<const void*>(graph.vertices()[vertex].node.get()));
  }
  const std::string location = location_of(graph.origin(vertex));
  if (!location.empty() && !graph.vertices()[vertex].node->leaf) {
    label += "\\n" + escaped(location.substr(location.rfind('/') + 1));
  }
  if (graph.vertices()[vertex].was_freed) label += "\\nfreed by an earlier pass";
  return vertex == graph.failed() ? label + "\\nFAILED" : label;
}

std::vector<std::string_view> parts_of(std::string_view path) {
  constexpr size_t kDeepest = 12;
  std::vector<std::string_view> parts;
  while (!path.empty()) {
    const size_t end = parts.size() + 1 < kDeepest ? path.find('.') : path.npos;
    parts.push_back(path.substr(0, end));
    path.remove_prefix(end == path.npos ? path.size() : end + 1);
  }
  return parts;
}

void write_box(std::string& dot, const Drawing& drawing, int index, const Graph& graph,
               DotStyle style) {
  const Drawing::Box& box = drawing.boxes[index];
  const auto health = static_cast<size_t>(box.health);
  dot += fmt::format(R"(  n{0} [id="n{0}" label="{1}")", index, label_of(box, graph, style));
  if (graph.vertices()[box.vertices[0]].node->leaf) dot += " shape=ellipse";
  if (box.health != Health::kFine) {
    dot += fmt::format(R"( fillcolor="{}" color="{}")", kFills[health], kStrokes[health]);
  }
  if (box.health >= Health::kSource) dot += " penwidth=3";
  if (box.is_neighbour) dot += R"( style="filled,rounded,dashed")";
  dot += "];\n";
}

// Each Layer is a cluster, inside that of its parent.
void write_boxes(std::string& dot, const Drawing& drawing, const Graph& graph, DotStyle style) {
  std::vector<std::pair<std::vector<std::string_view>, int>> boxes;
  boxes.reserve(drawing.boxes.size());
  for (const Drawing::Box& box : drawing.boxes)
    boxes.emplace_back(parts_of(box.layer), boxes.size());
  std::ranges::sort(boxes);
  std::vector<std::string_view> open;
  for (int clusters = 0; const auto& [parts, index] : boxes) {
    const size_t shared = std::ranges::mismatch(open, parts).in1 - open.begin();
    for (; open.size() > shared; open.pop_back()) dot += "  }\n";
    while (open.size() < parts.size()) {
      open.push_back(parts[open.size()]);
      dot +=
          fmt::format("  subgraph cluster_{} {{ label=\"{}\";\n", clusters++, escaped(open.back()));
    }
    write_box(dot, drawing, index, graph, style);
  }
  for (; !open.empty(); open.pop_back()) dot += "  }\n";
}

void write_arrow(std::string& dot, const Drawing::Arrow& arrow, DotStyle style) {
  const Statistics& gradient = arrow.link->gradient;
  const Health health = health_of(gradient);
  const bool is_forward = style == DotStyle::kForward;
  const std::string label = arrow.count > 1
                                ? fmt::format("{} edges", arrow.count)
                                : describe_form(gradient) + "\\n " + describe_size(gradient);
  dot += fmt::format(R"(  n{} -> n{} [label=" {}")", is_forward ? arrow.to : arrow.from,
                     is_forward ? arrow.from : arrow.to, label);
  if (health != Health::kFine) {
    dot += fmt::format(R"( color="{0}" fontcolor="{0}")", kStrokes[static_cast<size_t>(health)]);
  }
  dot += "];\n";
}

}  // namespace

std::string to_dot(const Drawing& drawing, const Graph& graph, DotStyle style) {
  std::string dot =
      fmt::format("digraph {} {{\n", style == DotStyle::kForward ? "forward" : "backward");
  dot +=
      R"(  graph [fontname="Helvetica" fontsize=12 labeljust=l style=rounded color="#b8c0cc" fontcolor="#44506a" ranksep=0.25 newrank=true];
  node [fontname="Helvetica" fontsize=11 shape=box style="filled,rounded" fillcolor=white color="#555555" height=0.3];
  edge [fontname="Helvetica" fontsize=9 color="#555555" fontcolor="#555555" arrowsize=0.7];
)";
  write_boxes(dot, drawing, graph, style);
  for (const Drawing::Arrow& arrow : drawing.arrows) write_arrow(dot, arrow, style);
  return dot + "}\n";
}

}  // namespace oarlock::debug
