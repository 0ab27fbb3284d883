// Running several element-wise instructions in one pass over memory. The CPU backend supplies it.
#pragma once

#include <memory>
#include <span>

#include "dispatch/listing.h"

namespace oarlock {

class FusedKernel {
 public:
  virtual ~FusedKernel() = default;
  // Buffer i begins at buffers[i].handle.
  virtual void run(const Storage* buffers) const = 0;
};

// How many of the first instructions one fused kernel can run; perhaps none.
size_t fusable_prefix(std::span<const Instruction> instructions);

// A buffer for which `is_inner` holds has no memory: these instructions write it first, and no
// others use it.
std::unique_ptr<FusedKernel> fuse(std::span<const Instruction> instructions,
                                  const std::vector<bool>& is_inner);

}  // namespace oarlock
