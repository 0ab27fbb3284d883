// What a call leaves behind beside values: the returned tensors' handles, their backward graph, and
// the leaves' gradients. It is encoded as cells, so that two calls can be compared and a third
// replayed.
#pragma once

#include "graph/leaf.h"
#include "jit/backward/region.h"
#include "jit/replay/gradient_use.h"

namespace oarlock::jit {

struct Outcome {
  struct Call {
    const std::vector<Tensor>& arguments;
    const std::vector<Tensor>& results;
    const std::vector<Tensor>& handles;
    const std::vector<Ref<Node>>& nodes;
    const std::vector<GradientUse>& gradients;
    uint64_t start;
  };

  Outcome() = default;
  // Call it before the last flush. It notes an effect for whatever it could not repeat.
  Outcome(const Call& call, LazyContext& lazy);

  // After the frame has run.
  std::vector<Tensor> repeat(const Frame& frame, const std::vector<Tensor>& arguments,
                             const std::vector<GradientUse>& gradients,
                             TakenGradients& taken) const;

  Cells cells;
  std::vector<int> made_buffers;  // The new buffers that it refers to, by the queue's numbers.
  // The cells point to these.
  std::vector<std::shared_ptr<const Region>> regions;
  std::vector<Ref<GradSlot>> leaves;
  std::vector<Ref<Node>> older_nodes;
};

}  // namespace oarlock::jit
