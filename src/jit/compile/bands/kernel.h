#pragma once

#include "lazy/fusion.h"

namespace oarlock::jit {

// For a run that a BandFinder has gathered. An inner buffer gets memory for one band only.
std::unique_ptr<FusedKernel> fuse_in_bands(std::span<const Instruction> run,
                                           const std::vector<bool>& is_inner);

}  // namespace oarlock::jit
