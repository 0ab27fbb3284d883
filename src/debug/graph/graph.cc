#include "debug/graph/graph.h"

#include <algorithm>
#include <queue>

#include "autograd/node_use.h"

namespace oarlock::debug {
namespace {

void merge(Statistics& total, const Statistics& part) {
  if (!total.is_defined) {
    total = part;
    return;
  }
  total.count += part.count;
  total.nans += part.nans;
  total.positive_infs += part.positive_infs;
  total.negative_infs += part.negative_infs;
  total.zeros += part.zeros;
  total.min = std::min(total.min, part.min);
  total.max = std::max(total.max, part.max);
  total.norm = std::hypot(total.norm, part.norm);
}

bool saved_bad_values(Node& node) {
  const auto is_bad = [](const SavedValue& saved) {
    return !saved.is_packed() && !is_all_finite(saved.tensor());
  };
  return std::ranges::any_of(std::span(node.inputs(), node.input_count), is_bad,
                             &NodeInput::saved) ||
         std::ranges::any_of(std::span(node.saved_outputs(), node.saved_output_count), is_bad);
}

}  // namespace

Health health_of(const Statistics& gradient) {
  if (!gradient.is_defined) return Health::kNoGradient;
  if (!gradient.is_finite()) return Health::kNotFinite;
  return gradient.is_zero() ? Health::kZero : Health::kFine;
}

Graph::Graph(const std::vector<Edge>& roots, bool to_leaves) : to_leaves_(to_leaves) {
  const auto is_older = [](const Ref<Node>& a, const Ref<Node>& b) {
    return a->sequence < b->sequence;
  };
  std::priority_queue<Ref<Node>, std::vector<Ref<Node>>, decltype(is_older)> queue;
  const auto reach = [&](const Ref<Node>& node) {
    if (node && indices_.emplace(node.get(), -1).second) queue.push(node);
  };
  for (const Edge& root : roots) reach(root.node);
  std::vector<const Node*> targets;  // Of the links.
  while (!queue.empty()) {
    const int index = static_cast<int>(vertices_.size());
    Vertex& vertex = vertices_.emplace_back(Vertex{.node = queue.top()});
    queue.pop();
    Node& node = *vertex.node;
    indices_[&node] = index;
    vertex.name = node.name();
    vertex.first_link = static_cast<int>(links_.size());
    const std::optional<NodeUse> use = NodeUse::unless_released(node);
    vertex.was_freed = !use;
    for (int i = 0; use && i < node.input_count; ++i) {
      const NodeInput& input = node.inputs()[i];
      if (!input.edge.node) continue;
      reach(input.edge.node);
      links_.push_back({index, -1, i, {.dtype = input.dtype, .shape = input.shape}});
      targets.push_back(input.edge.node.get());
      ++vertex.link_count;
    }
  }
  for (size_t i = 0; i < links_.size(); ++i) links_[i].to = indices_.at(targets[i]);
}

void Graph::begin_turn(const Node& node) {
  running_ = indices_.at(&node);
  vertices_[running_].had_turn = true;
}

void Graph::add_incoming(const Tensor& gradient) {
  if (gradient.defined()) merge(vertices_[running_].incoming, statistics_of(gradient));
  if (first_source_ < 0 && !vertices_[running_].incoming.is_finite()) first_source_ = running_;
}

const Graph::Link& Graph::add_result(int input, const Tensor& gradient) {
  const Vertex& vertex = vertices_[running_];
  const std::span<Link> own(links_.data() + vertex.first_link, vertex.link_count);
  Link& link = *std::ranges::lower_bound(own, input, {}, &Link::input);
  link.gradient = statistics_of(gradient);
  if (first_source_ < 0 && !link.gradient.is_finite()) {
    first_source_ = running_;
    source_read_bad_values_ = saved_bad_values(*vertex.node);
  }
  return link;
}

void Graph::name_leaves(const std::unordered_map<const GradSlot*, std::string>& names) {
  for (Vertex& vertex : vertices_) {
    const auto found = names.find(vertex.node->leaf.get());
    if (found != names.end()) vertex.name = found->second;
  }
}

std::span<const Graph::Link> Graph::links_of(int vertex) const {
  return {links_.data() + vertices_[vertex].first_link,
          static_cast<size_t>(vertices_[vertex].link_count)};
}

bool Graph::has_origins() const {
  return std::ranges::any_of(vertices_, [](const Vertex& x) { return x.node->origin != 0; });
}

Health Graph::health(int vertex) const {
  if (vertex == running_ || vertices_[vertex].was_freed) return Health::kFailed;
  const Statistics& incoming = vertices_[vertex].incoming;
  const auto is_bad = [](const Link& link) { return !link.gradient.is_finite(); };
  if (incoming.is_finite() && std::ranges::any_of(links_of(vertex), is_bad)) return Health::kSource;
  return health_of(incoming);
}

std::string Graph::title(int vertex) const {
  return fmt::format("{} ({})", vertices_[vertex].name,
                     static_cast<const void*>(vertices_[vertex].node.get()));
}

}  // namespace oarlock::debug
