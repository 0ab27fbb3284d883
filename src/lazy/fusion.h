// Running several element-wise instructions in one pass over memory. The CPU backend supplies it.
#pragma once

#include <memory>
#include <span>

#include "lazy/kernel_graph.h"

namespace oarlock {

class FusedKernel {
 public:
  virtual ~FusedKernel() = default;
  // Buffer i begins at buffers[i].handle.
  virtual void run(const Storage* buffers) const = 0;
};

// How many of the first instructions one fused kernel can run; perhaps none.
size_t fusable_prefix(std::span<const Instruction> instructions);

// Whether it is a sum or a mean.
bool is_sum(const Instruction& instruction);
// Whether the kernel of `chain`, a fusable prefix, can also run `sum` on one of its results.
bool can_end_with(std::span<const Instruction> chain, const Instruction& sum);

// A buffer for which `is_inner` holds has no memory: these instructions write it first, and no
// others use it.
std::unique_ptr<FusedKernel> fuse(std::span<const Instruction> instructions,
                                  const std::vector<bool>& is_inner);

// A matrix product, and a chain that works on each block of it while that is in the cache.
class Epilogue {
 public:
  virtual ~Epilogue() = default;
  virtual void run(OpCall& product, const Storage* buffers) const = 0;
};

bool takes_epilogue(const Instruction& instruction);

// The chain's results are contiguous, and it writes no operand of the product.
std::unique_ptr<Epilogue> fuse_epilogue(std::span<const Instruction> chain,
                                        const std::vector<bool>& is_inner);

}  // namespace oarlock
