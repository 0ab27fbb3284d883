// Which instructions run as one kernel.
#pragma once

#include <span>

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

struct FusionGroup {
  enum class Kind : uint8_t {
    kCall,     // One instruction, by its op's kernel.
    kChain,    // Element-wise instructions, and perhaps sums of their results.
    kProduct,  // A matrix product, and a chain that turns it into its last result in place.
    kBands,    // Products and chains that take a few rows at a time. See bands/cut.h.
  };

  std::span<const Instruction> instructions;
  Kind kind;
};

// It may move a sum up to its chain, move instructions behind bands, and give a product the buffer
// of its chain's result.
std::vector<FusionGroup> group_for_fusion(KernelGraph& graph, bool makes_bands);

}  // namespace oarlock::jit
