// A subgraph of the backward graph, run as one node. A Region describes the nodes without their
// values, and caches their compiled backward. A region node pairs it with one call's saved values.
#pragma once

#include "graph/node.h"
#include "jit/bounded_cache.h"
#include "jit/replay/routine.h"

namespace oarlock::jit {

// Memory that some rule of a region reads.
struct Kept {
  Binding binding;
  uint32_t version;
};

class Region : public std::enable_shared_from_this<Region> {
 public:
  // The first cell of an input, unless it is the position of an earlier node.
  static constexpr int64_t kNoEdge = -1;
  static constexpr int64_t kOuterEdge = -2;

  // The cells are the count of nodes, the nodes from the oldest on, and a (node, slot) pair for
  // each output. See Collapse::put_node.
  Region(Cells cells, bool device_graph) : cells_(std::move(cells)), device_graph_(device_graph) {}

  // May empty `kept`, if the pass frees the node.
  void run(Vjp& c, std::vector<Kept>& kept) const;

 private:
  struct Backward {
    Routine routine;             // If it is not compiled, the rules must run each time.
    Cells gradients;             // A Value for each input of the node.
    std::vector<int> passed_on;  // The routine's inputs among those.
  };
  class BackwardContext;

  std::vector<Tensor> run_rules(const Vjp& c, const std::vector<Kept>& kept) const;
  std::vector<Tensor> record_rules(Vjp& c, std::vector<Kept>& kept, std::vector<Binding> inputs,
                                   Backward& backward) const;

  Cells cells_;
  bool device_graph_;
  // Keyed by which gradients are wanted, and by the layouts of those that arrive.
  mutable BoundedCache<Backward> backwards_{8};
};

struct RegionRule : NodeRule {
  void run(Vjp& c) override { region->run(c, kept); }

  std::shared_ptr<const Region> region;
  std::vector<Kept> kept;
};

// The dtype, place and shape of an input.
void put_form(Cells& cells, const NodeInput& input);
void read_form(CellReader& reader, NodeInput& input);

// Takes the edges out of `inputs`.
Ref<Node> make_region_node(std::unique_ptr<RegionRule> rule, std::span<NodeInput> inputs,
                           int output_count);
const RegionRule& region_rule_of(const Node& node);

}  // namespace oarlock::jit
