// Running the groups of a planned kernel graph.
#pragma once

#include <array>
#include <deque>
#include <memory>

#include "jit/compile/memory_plan.h"
#include "lazy/fusion.h"

namespace oarlock::jit {

struct PreparedCall {
  PreparedCall(const Instruction& instruction, Storage* buffers);

  Tensors operands;
  TensorRefs references;
  OpCall call;
};

// The state of one run, pooled between runs. Its tensors are made once, on non-owning storages.
struct Scope {
  struct alignas(64) Line {
    std::array<char, 64> bytes;
  };

  // Only the small blocks have their memory.
  Scope(const KernelGraph& graph, const MemoryPlan& plan);

  void place(const Block& block, char* memory) {
    for (const int buffer : block.buffers) buffers[buffer].handle = memory;
  }

  std::vector<Storage> buffers;
  std::vector<Line> small;
  std::vector<Ref<Storage>> large;
  std::deque<PreparedCall> calls;  // For the groups that begin with an op's own kernel.
};

// The kernel of one group.
class Launch {
 public:
  Launch() = default;
  Launch(const FusionGroup& group, const std::vector<bool>& is_inner);

  // `call` goes through the scope's calls.
  void run(Scope& scope, std::deque<PreparedCall>::iterator& call) const;

 private:
  std::unique_ptr<FusedKernel> fused_;
  std::unique_ptr<Epilogue> epilogue_;
};

}  // namespace oarlock::jit
