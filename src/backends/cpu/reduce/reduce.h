// The passes of a sum, for kernels that compute its operand as they go.
#pragma once

#include <cstdint>

#include "oarlock/dtype.h"

namespace oarlock::cpu {

// kSquares is a sum whose terms are scaled and squared first.
enum class Fold : uint8_t { kSum, kSquares, kProduct, kMax, kMin };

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
  double scale = 1;        // Of the terms of a sum of squares.
};
using RunPass = void (*)(const FoldPass&);

RunPass sum_pass(DType dtype);
// Turns sums of `terms` elements each into means.
void divide_sums(void* sums, int64_t count, DType dtype, int64_t terms);

}  // namespace oarlock::cpu
