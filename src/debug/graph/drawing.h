// A graph as boxes and arrows, and as Graphviz's DOT.
#pragma once

#include "debug/graph/graph.h"

namespace oarlock::debug {

struct Drawing {
  struct Box {
    std::string name;
    std::string layer;
    Health health = Health::kFine;  // The worst of its vertices.
    bool is_neighbour = true;       // All of them are.
    std::vector<int> vertices;
  };
  struct Arrow {
    int from;
    int to;
    const Graph::Link* link;  // The least healthy of those that it stands for.
    int64_t count = 1;
  };

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
  std::string merged;  // Which nodes share a box, if any do.
};

// One box for each vertex.
Drawing draw(const Graph& graph, const Selection& selection);
// With as few nodes merged as it takes for Graphviz to lay it out in a moment.
Drawing draw_summary(const Graph& graph, const Selection& selection);

enum class DotStyle { kBackward, kForward, kPage };
// Box i is named "n<i>".
std::string to_dot(const Drawing& drawing, const Graph& graph, DotStyle style);

// "norm 0.25", "2 NaN" or "no gradient"
std::string describe_size(const Statistics& gradient);

}  // namespace oarlock::debug
