#pragma once

namespace oarlock {

// "cdist" takes rows [b, m, k] and columns [b, k, n], and gives [b, m, n]. "cdist_grad" takes the
// same two, then the distances and their gradient, and gives that of the rows. "pdist" takes a
// matrix and its transpose.
struct DistanceAttrs {
  double p;
};

}  // namespace oarlock
