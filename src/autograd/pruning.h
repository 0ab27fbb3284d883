#pragma once

#include <span>
#include <vector>

#include "graph/node.h"

namespace oarlock {

// The part of a graph that lies between some roots and some targets.
class Pruning {
 public:
  // No gradient passes along an edge in `cuts`.
  Pruning(const std::vector<Edge>& roots, const std::vector<Edge>& targets, std::vector<Edge> cuts);

  // Whether a gradient sent along `edge` is a target's, or leads to one.
  bool wants(const Edge& edge) const;
  // Whether some input of `node` is wanted.
  bool runs(const Node& node) const;

  // The indices of the targets that are outputs of `node`.
  SmallVector<int, 4> targets_at(const Node& node) const;
  // Whether the roots depend on another output of the op that made target `index`.
  bool uses_sibling_of(int index) const { return has_used_sibling_[index]; }

 private:
  struct Target {
    uint64_t sequence;
    uint32_t slot;
    int index;
  };

  std::span<const Target> targets_of(const Node& node) const;
  void note_use(const Edge& edge);

  std::vector<Target> targets_;  // By sequence.
  std::vector<Edge> cuts_;
  std::vector<bool> has_used_sibling_;
  std::vector<uint64_t> running_;  // Ascending.
};

}  // namespace oarlock
