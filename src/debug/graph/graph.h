// A backward graph as it was before its pass, and what then became of each node.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "debug/statistics.h"
#include "graph/leaf.h"

namespace oarlock::debug {

// From the least to the most alarming.
enum class Health : uint8_t { kFine, kNoGradient, kZero, kNotFinite, kSource, kFailed };
Health health_of(const Statistics& gradient);

class Graph {
 public:
  struct Vertex {
    Ref<Node> node;
    std::string name;
    bool was_freed = false;  // By an earlier pass, so its links are unknown.
    bool had_turn = false;
    Statistics incoming;  // Of all its outputs together.
    int first_link = 0;
    int link_count = 0;
  };
  // The way of a gradient, to the node that made an input.
  struct Link {
    int from;
    int to;
    int input;
    Statistics gradient;  // Its dtype and shape are known even if none came.
  };

  Graph(const std::vector<Edge>& roots, bool to_leaves);

  void begin_turn(const Node& node);
  void add_incoming(const Tensor& gradient);
  const Link& add_result(int input, const Tensor& gradient);
  void end_turn() { running_ = -1; }
  // Gives the leaves the names of their parameters.
  void name_leaves(const std::unordered_map<const GradSlot*, std::string>& names);

  const std::vector<Vertex>& vertices() const { return vertices_; }  // The newest is first.
  const std::vector<Link>& links() const { return links_; }
  std::span<const Link> links_of(int vertex) const;
  bool goes_to_leaves() const { return to_leaves_; }
  bool has_origins() const;
  // The vertex whose turn did not end, and the first with a NaN or Inf. Else -1.
  int failed() const { return running_; }
  int first_source() const { return first_source_; }
  // Whether the values that this one saved in forward held any already.
  bool source_read_bad_values() const { return source_read_bad_values_; }
  Health health(int vertex) const;
  // "tanh (0x55d0c8a4e2c0)"
  std::string title(int vertex) const;
  const Origin& origin(int vertex) const { return origin_at(vertices_[vertex].node->origin); }

 private:
  bool to_leaves_;
  std::vector<Vertex> vertices_;
  std::vector<Link> links_;
  std::unordered_map<const Node*, int> indices_;
  int running_ = -1;
  int first_source_ = -1;
  bool source_read_bad_values_ = false;
};

// Which vertices a dump shows.
enum class Role : uint8_t { kLeftOut, kNeighbour, kInside };
using Selection = std::vector<Role>;
inline bool shows(const Selection& selection, const Graph::Link& link) {
  return selection[link.from] == Role::kInside || selection[link.to] == Role::kInside;
}

}  // namespace oarlock::debug
