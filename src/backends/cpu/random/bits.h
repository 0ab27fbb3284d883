#pragma once

#include <array>
#include <cstdint>

#include "op/attrs/random.h"

namespace oarlock::cpu {

// Consecutive blocks of a stream, two numbers each. They are a whole number of the widest vectors.
inline constexpr int64_t kBlocksAtOnce = 32;
struct alignas(64) RandomBits : std::array<uint64_t, 2 * kBlocksAtOnce> {};

// For kernels that are not written with vectors.
void fill_random_bits(RandomStream stream, int64_t first_block, RandomBits& bits);

}  // namespace oarlock::cpu
