#pragma once

#include "lazy/fusion.h"

namespace oarlock::cpu {

// The last instruction is a sum that the others can_end_with().
std::unique_ptr<FusedKernel> fuse_sum(std::span<const Instruction> instructions,
                                      const std::vector<bool>& is_inner);

}  // namespace oarlock::cpu
