// Reducing over any axes. The order of the terms depends on the shapes alone.
#pragma once

#include "backends/portable/launch.h"

namespace oarlock::portable {

// A state is an array of `width` numbers. The launch's own arguments are in reach of each text.
struct Fold {
  int width;
  const char* start;   // Initialises the state `s`.
  const char* term;    // Fills in the state `t` of element `r`, with the offsets `at`.
  const char* join;    // Adds `t` to `s`.
  const char* finish;  // Stores `s`, with the offsets `base` of the first of its `terms` terms.
};
inline constexpr const char* kFromZero = "{0}";
inline constexpr const char* kAddStates = "for (int w = 0; w < WIDTH; ++w) s[w] += t[w];";

Launch fold_launch(Place place);
// `strides` has those of each operand for `shape`; the first decides the order of access. The state
// is float64 or int64.
void run_fold(Launch& launch, const Fold& fold, DType state, const Shape& shape,
              std::span<const Dims> strides, uint64_t folded_axes);

// The strides that lead from the elements of `shape` to those of its contiguous reduction.
Dims reduced_strides(const Shape& shape, uint64_t folded_axes);

// `destination` is contiguous.
void sum_into(const Tensor& destination, const Tensor& x, uint64_t folded_axes);

}  // namespace oarlock::portable
