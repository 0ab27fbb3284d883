// What passes share. simplify.h has the contract that each must keep.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "lazy/kernel_graph.h"

namespace oarlock::jit {

// Whether the instruction only makes temporaries, which nothing changes afterwards.
inline bool is_pure(const KernelGraph& graph, const Instruction& instruction,
                    const std::vector<int>& writes) {
  return !instruction.overwrites && instruction.op->writes == 0 &&
         instruction.op->kind != OpKind::kAllocation &&
         instruction.op->kind != OpKind::kCollective &&
         std::ranges::all_of(instruction.outputs, [&](const Value& value) {
           return !value.defined() ||
                  (writes[value.buffer] == 1 &&
                   graph.buffers[value.buffer].kind == Buffer::Kind::kTemporary);
         });
}

// Replaces buffers by others, in the values that it is applied to.
class Renaming {
 public:
  explicit Renaming(const KernelGraph& graph) : names_(graph.buffers.size()) {
    std::iota(names_.begin(), names_.end(), 0);
  }
  void set(int buffer, int name) { names_[buffer] = name; }
  void apply(std::vector<Value>& values) const {
    for (Value& value : values) {
      if (value.defined()) value.buffer = names_[value.buffer];
    }
  }

 private:
  std::vector<int> names_;
};

// Filters the instructions. `keep` may also rewrite them.
template <class Keep>
void filter(KernelGraph& graph, const Keep& keep) {
  std::vector<Instruction> kept;
  kept.reserve(graph.instructions.size());
  for (Instruction& instruction : graph.instructions) {
    if (keep(instruction)) kept.push_back(std::move(instruction));
  }
  graph.instructions = std::move(kept);
}

}  // namespace oarlock::jit
