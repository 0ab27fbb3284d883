#pragma once

#include <algorithm>
#include <unordered_map>

#include "lazy/kernel_graph.h"

namespace oarlock {

// The operands of element-wise instructions that are to run in one pass. Where a buffer is written,
// every use must name the same elements, since parts of the pass run in any order.
class ChainUses {
 public:
  // False if the instruction breaks that rule.
  bool add(const Instruction& instruction) {
    return std::ranges::all_of(instruction.inputs, [&](const Value& x) { return add(x, false); }) &&
           add(instruction.outputs[0], true);
  }

 private:
  struct Use {
    const Value* first;
    bool is_uniform = true;
    bool is_written = false;
  };

  bool add(const Value& value, bool writes) {
    Use& use = uses_.try_emplace(value.buffer, Use{&value}).first->second;
    use.is_uniform &= use.first->lies_like(value);
    use.is_written |= writes;
    return use.is_uniform || !use.is_written;
  }

  std::unordered_map<int, Use> uses_;
};

}  // namespace oarlock
