#include "debug/graph/findings.h"

#include <algorithm>
#include <set>

#include "core/tools.h"

namespace oarlock::debug {
namespace {

std::string at_line(OriginId id) {
  const Origin& origin = origin_at(id);
  if (origin.stack.empty()) return "";
  const std::string& text = origin.stack.front()->text;
  return fmt::format(" at {}{}{}", location_of(origin), text.empty() ? "" : ": ", text);
}

// What of the graph bears on why a parameter is not in it.
struct Doubts {
  explicit Doubts(const Graph& graph) {
    bool has_ops = false;
    for (const Graph::Vertex& vertex : graph.vertices()) {
      has_ops |= !vertex.node->leaf;
      has_freed_nodes |= vertex.was_freed;
      has_own_rules |= vertex.node->has_own_rule() && vertex.name != "program";
    }
    are_uses_noted = is_on(kStacks | kNanCheck) && (graph.has_origins() || !has_ops);
  }

  bool are_uses_noted = false;
  bool has_freed_nodes = false;
  bool has_own_rules = false;
};

std::string why_outside(const Tensor& parameter, const Doubts& doubts) {
  if (!parameter.impl().requires_grad) return "It is frozen: stop_gradient is True.";
  if (doubts.has_freed_nodes) return "It may lie behind a node that an earlier pass freed.";
  bool has_gradient = false;
  OriginId use = 0;
  OriginId cut = 0;
  bool was_recorded = false;
  if (GradSlot* slot = parameter.impl().grad_slot.get()) {
    const std::lock_guard lock(mutex_of(slot));
    has_gradient = slot->grad.defined();
    use = slot->last_use;
    cut = slot->cut;
    was_recorded = slot->last_use_was_recorded;
  }
  if (has_gradient && doubts.has_own_rules) {
    return "It is not in this graph, but has a gradient: a PyLayer may have run a pass of its own.";
  }
  const std::string head = "It is not in the graph. ";
  if (!doubts.are_uses_noted)
    return head + "To learn why, set FLAGS_call_stack_level=3 before the forward pass.";
  if (cut != 0) return head + "It, or a result of it, was detached" + at_line(cut);
  if (use == 0) return head + "No op used it.";
  if (!was_recorded) return head + "It was last used while gradients were off" + at_line(use);
  return head + "The outputs do not depend on its last use" + at_line(use);
}

std::optional<std::string> what_is_wrong(const Graph& graph, int vertex, bool has_failed) {
  const Graph::Vertex& leaf = graph.vertices()[vertex];
  if (!leaf.incoming.is_finite())
    return "Its gradient holds " + describe_counts(leaf.incoming) + ".";
  if (leaf.incoming.is_zero()) return "Its gradient is all zeros.";
  // `grad` leaves out what it was not asked for.
  if (leaf.incoming.is_defined || !graph.goes_to_leaves()) return std::nullopt;
  return has_failed && !leaf.had_turn ? "The pass failed before its turn."
                                      : "It is in the graph, but every rule on the way gave none.";
}

std::string_view model_of(std::string_view name) { return name.substr(0, name.find('.')); }

std::vector<Finding> about_parameters(const Graph& graph,
                                      const std::vector<NamedParameter>& parameters,
                                      bool has_failed) {
  std::unordered_map<const GradSlot*, int> leaves;
  for (int i = 0; const Graph::Vertex& vertex : graph.vertices()) {
    if (vertex.node->leaf) leaves[vertex.node->leaf.get()] = i;
    ++i;
  }
  const Doubts doubts(graph);
  std::vector<Finding> found;
  std::vector<Finding> frozen;
  std::set<std::string_view> reached_models;
  for (const auto& [name, parameter] : parameters) {
    const auto leaf = leaves.find(parameter.impl().grad_slot.get());
    if (leaf == leaves.end()) {
      (parameter.impl().requires_grad ? found : frozen)
          .push_back({name, why_outside(parameter, doubts), Health::kNoGradient});
      continue;
    }
    reached_models.insert(model_of(name));
    if (const auto text = what_is_wrong(graph, leaf->second, has_failed)) {
      found.push_back(
          {name, *text, health_of(graph.vertices()[leaf->second].incoming), leaf->second});
    }
  }
  // A model that the pass did not touch at all may have nothing to do with it.
  std::stable_partition(found.begin(), found.end(), [&](const Finding& x) {
    return reached_models.contains(model_of(x.subject));
  });
  found.insert(found.end(), frozen.begin(), frozen.end());
  return found;
}

}  // namespace

Findings::Findings(const Graph& graph, const std::vector<NamedParameter>& parameters,
                   const std::optional<std::string>& error)
    : of_parameters(about_parameters(graph, parameters, error.has_value())) {
  const auto place_of = [&](int vertex) {
    const Graph::Vertex& found = graph.vertices()[vertex];
    return found.name + at_line(found.node->origin);
  };
  if (error) {
    const int vertex = graph.failed();
    of_pass.push_back({vertex < 0 ? "The pass failed" : "The pass failed in " + place_of(vertex),
                       *error, Health::kFailed, vertex});
  }
  if (const int vertex = graph.first_source(); vertex >= 0) {
    const std::string place = place_of(vertex);
    Finding& finding = of_pass.emplace_back(Finding{.health = Health::kSource, .vertex = vertex});
    if (!graph.vertices()[vertex].incoming.is_finite()) {
      finding.subject = "The first NaN or Inf came into " + place;
      finding.text =
          "It is from a starting gradient, a hook, or a sum of gradients that overflowed.";
    } else if (graph.source_read_bad_values()) {
      finding.subject =
          "The forward pass left NaN or Inf, which first reached a gradient in " + place;
      finding.text = "FLAGS_check_nan_inf=1 finds the op that made it.";
    } else {
      finding.subject = "The first NaN or Inf came from " + place;
    }
  }
  if (graph.vertices().empty()) {
    of_pass.push_back(
        {"The graph is empty", "Every output has stop_gradient=True.", Health::kNoGradient});
  }
}

}  // namespace oarlock::debug
