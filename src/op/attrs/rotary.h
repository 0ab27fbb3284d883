#pragma once

#include <cstdint>

namespace oarlock {

// "rotary" takes x, sin and cos. x is [a, b, heads, dim]. Both tables have at least 32 bits, and
// are [a or 1, b or 1, 1, dim]. A pair (i, j) becomes
//   x[i] cos[i] - x[j] sin[i],  x[j] cos[j] + x[i] sin[j].
struct RotaryAttrs {
  int64_t adjacent;     // j is i + 1, or else i + dim / 2.
  int64_t adjoint = 0;  // Applies the transposed map.
};

}  // namespace oarlock
