#pragma once

#include "jit/backward/region.h"

namespace oarlock::jit {

// `results` without repeats and undefined ones, each after its base. A view that alone holds its
// base becomes a tensor of its own first.
std::vector<Tensor> handles_of(const std::vector<Tensor>& results);

// Replaces the nodes behind `handles` that are newer than `start` by region nodes, and returns
// those, oldest first. Nodes that the same set of handles reaches become one, so a pass runs and
// frees just what it would have before. A node that anything else refers to stays, with its
// ancestors.
std::vector<Ref<Node>> collapse(const std::vector<Tensor>& handles, uint64_t start,
                                BoundedCache<Region>& regions, bool device_graph);

}  // namespace oarlock::jit
