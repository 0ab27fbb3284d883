// The ops over the edges of a graph. Features are [rows, groups, width], and numbers of edges are
// [edges, groups]. Inputs 2 and 3 are the int64 sources and destinations. Without sources, edge e
// comes from row e.
//
//   "propagate_sum" and "propagate_extreme" take x and optional numbers, and give features.
//   "edge_pairs" takes x and y, and gives numbers: the sum over the width of each pair's terms.
//   "propagate_extreme_grad" takes x and the gradient of the extremes, and last those themselves.
#pragma once

#include <cstdint>

namespace oarlock {

inline constexpr int kSourcesInput = 2;
inline constexpr int kDestinationsInput = 3;

struct EdgeAttrs {
  int64_t destinations;  // How many rows those are among.
  int64_t adds = 0;      // A message is the sum of its two operands, and not their product.
  int64_t is_min = 0;
};

}  // namespace oarlock
