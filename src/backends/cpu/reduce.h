// The passes of a sum, for kernels that compute its operand as they go.
#pragma once

#include <cstdint>

#include "oarlock/dtype.h"

namespace oarlock::cpu {

inline constexpr int64_t kRowRun = 4096;
// How many elements of the reduced axis one pass folds into one.
constexpr int64_t run_length(int64_t inner) { return inner == 1 ? kRowRun : 128; }

// Folds [outer, length, inner] into [outer, ceil(length / run), inner].
struct FoldPass {
  const void* in;
  void* out;
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t run;
  bool continues = false;  // `out` holds the fold of the run's earlier rows.
};
using RunPass = void (*)(const FoldPass&);

RunPass sum_pass(DType dtype);
// Turns sums of `terms` elements each into means.
void divide_sums(void* sums, int64_t count, DType dtype, int64_t terms);

}  // namespace oarlock::cpu
