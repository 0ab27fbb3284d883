#pragma once

#include <algorithm>
#include <cstdint>

namespace oarlock {

// What names one draw. It travels in an int64 host tensor, so a replayed op can be given a new one.
struct RandomStream {
  uint64_t seed;
  uint64_t draw;
};

// In these three, the cells of the result's shape follow the struct.

struct UniformAttrs {
  int64_t dtype;
  double min;
  double max;
  // The extreme values of the dtype within [min, max). Rounding must not take a draw beyond them.
  double lowest;
  double highest;
};

struct NormalAttrs {
  int64_t dtype;
  double mean;
  double deviation;
};

struct RandintAttrs {
  int64_t dtype;
  int64_t low;
  int64_t high;
};

struct DropoutAttrs {
  double probability;
  double scale;       // Of the survivors.
  int64_t with_mask;  // Which those are is a second result.

  // An element survives if its 32 random bits, as a signed number, reach this.
  int64_t threshold() const {
    return std::min<int64_t>(static_cast<int64_t>(probability * 0x1p32) + INT32_MIN, INT32_MAX);
  }
};

}  // namespace oarlock
