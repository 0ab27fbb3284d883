#pragma once

#include "oarlock/tensor.h"

namespace oarlock {

// For each edge, the dot product of row `source` of x and row `destination` of y. The matrices have
// one real dtype and one width, and the ids are int64 vectors.
Tensor edge_dots(const Tensor& x, const Tensor& y, const Tensor& sources,
                 const Tensor& destinations);

}  // namespace oarlock
