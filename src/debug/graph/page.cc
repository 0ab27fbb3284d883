// Fills page.html with the picture, and with the data that its script shows.
#include "debug/graph/page.h"

#include <algorithm>

#include "debug/graph/drawing.h"
#include "debug/graph/graphviz.h"
#include "debug/json.h"

namespace oarlock::debug {
namespace {

constexpr std::string_view kTemplate =
#include "page_html.inc"
    ;

template <class Items, class ToJson>
std::string json_list(const Items& items, const ToJson& to_json) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() > 1 ? ",\n" : "") + to_json(item);
  return text + "]";
}

std::string describe_gradient(const Statistics& gradient) {
  if (!gradient.is_defined || !gradient.is_finite()) return describe(gradient);
  return fmt::format("{}; norm {:.4g}; {} of {} are zero", describe(gradient), gradient.norm,
                     gradient.zeros, gradient.count);
}

using Facts = std::vector<std::pair<std::string, std::string>>;

Facts facts_of_one(const Graph& graph, int vertex) {
  constexpr size_t kMostLinks = 32;
  const Graph::Vertex& node = graph.vertices()[vertex];
  Facts facts = {{"Node", graph.title(vertex)}};
  if (node.was_freed) facts.emplace_back("Freed", "by an earlier pass, without retain_graph=True");
  if (node.node->has_own_rule() && node.name == "program") {
    facts.emplace_back("Static function",
                       "Under FLAGS_call_stack_level=3, each of its ops is a node.");
  }
  if (const std::string_view op = graph.origin(vertex).gradient_of; !op.empty()) {
    facts.emplace_back("Part of the gradient of", op);
  }
  facts.emplace_back("Incoming gradient",
                     node.had_turn ? describe_gradient(node.incoming) : "The pass did not run it.");
  const std::span<const Graph::Link> links = graph.links_of(vertex);
  for (const Graph::Link& link : links.first(std::min(links.size(), kMostLinks))) {
    facts.emplace_back(fmt::format("To input {}, {}", link.input, graph.vertices()[link.to].name),
                       describe_gradient(link.gradient));
  }
  if (links.size() > kMostLinks)
    facts.emplace_back("More inputs", std::to_string(links.size() - kMostLinks));
  return facts;
}

Facts facts_of_several(const Graph& graph, const std::vector<int>& vertices) {
  constexpr std::array kNames = {"With a finite gradient", "With no gradient",
                                 "With a zero gradient",   "With NaN or Inf",
                                 "Making NaN or Inf",      "Failed or freed"};
  std::array<int64_t, kNames.size()> counts = {};
  double lowest = INFINITY;
  double highest = 0;
  for (const int vertex : vertices) {
    ++counts[static_cast<size_t>(graph.health(vertex))];
    const Statistics& incoming = graph.vertices()[vertex].incoming;
    if (!incoming.is_defined || !incoming.is_finite()) continue;
    lowest = std::min(lowest, incoming.norm);
    highest = std::max(highest, incoming.norm);
  }
  Facts facts = {{"Nodes", std::to_string(vertices.size())}};
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) facts.emplace_back(kNames[i], std::to_string(counts[i]));
  }
  if (lowest <= highest)
    facts.emplace_back("Incoming norms", fmt::format("{:.4g} to {:.4g}", lowest, highest));
  return facts;
}

std::string box_json(const Graph& graph, const Drawing::Box& box) {
  const Stack& stack = graph.origin(box.vertices[0]).stack;
  const bool is_one_line = !stack.empty() && std::ranges::all_of(box.vertices, [&](int vertex) {
    const Stack& other = graph.origin(vertex).stack;
    return !other.empty() && other.front() == stack.front();
  });
  const Facts facts = box.vertices.size() == 1 ? facts_of_one(graph, box.vertices[0])
                                               : facts_of_several(graph, box.vertices);
  const auto pair_json = [](const auto& fact) {
    return fmt::format("[{},{}]", json_string(fact.first), json_string(fact.second));
  };
  return fmt::format(
      R"({{"name":{},"layer":{},"health":{},"count":{},"location":{},"source":{},"stack":{},"facts":{}}})",
      json_string(box.name), json_string(box.layer), static_cast<int>(box.health),
      box.vertices.size(), json_string(is_one_line ? location_of(*stack.front()) : ""),
      json_string(is_one_line ? stack.front()->text : ""),
      json_string(is_one_line ? format_stack(stack) : ""), json_list(facts, pair_json));
}

}  // namespace

std::string make_page(const Graph& graph, const Selection& selection, const Findings& findings,
                      const std::string& timestamp) {
  const Drawing drawing = draw_summary(graph, selection);
  const Picture picture = lay_out(to_dot(drawing, graph, DotStyle::kPage));
  std::vector<int> box_of(selection.size(), -1);
  for (int i = 0; const Drawing::Box& box : drawing.boxes) {
    for (const int vertex : box.vertices) box_of[vertex] = i;
    ++i;
  }
  const auto finding_json = [&](const Finding& x) {
    return fmt::format(R"({{"subject":{},"text":{},"health":{},"box":{}}})", json_string(x.subject),
                       json_string(x.text), static_cast<int>(x.health),
                       x.vertex < 0 ? -1 : box_of[x.vertex]);
  };
  const std::string data = fmt::format(
      R"({{"time":{},"nodes":{},"shown":{},"merged":{},"hasOrigins":{},"whyNoPicture":{},"findings":{},"parameters":{},"boxes":{}}})",
      json_string(timestamp), selection.size(),
      selection.size() - std::ranges::count(selection, Role::kLeftOut), json_string(drawing.merged),
      graph.has_origins(), json_string(picture.why_not), json_list(findings.of_pass, finding_json),
      json_list(findings.of_parameters, finding_json),
      json_list(drawing.boxes, [&](const Drawing::Box& box) { return box_json(graph, box); }));

  // The later mark first, so that nothing that was put in is searched.
  std::string page(kTemplate);
  const auto fill = [&](std::string_view mark, const std::string& text) {
    page.replace(kTemplate.find(mark), mark.size(), text);
  };
  fill("{{data}}", data);
  fill("{{picture}}", picture.svg);
  return page;
}

}  // namespace oarlock::debug
