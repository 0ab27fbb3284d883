#pragma once

#include "jit/backward/region.h"

namespace oarlock::jit {

// `results` without repeats and undefined ones, each after its base. A view that alone holds its
// base becomes a tensor of its own first.
std::vector<Tensor> handles_of(const std::vector<Tensor>& results);

// Replaces the nodes under `handles` that are newer than `start` by program nodes, which it returns
// oldest first. Nodes that the same handles lead to become one, so a pass runs and frees just what
// it would have before. A node that anything else refers to stays, and so do those under it.
std::vector<Ref<Node>> collapse(const std::vector<Tensor>& handles, uint64_t start,
                                BoundedCache<Region>& regions, bool device_graph);

}  // namespace oarlock::jit
