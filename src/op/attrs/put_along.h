#pragma once

#include "op/attrs/indexing.h"

namespace oarlock {

// The ops "put_along" and "put_along_*" take (x, indices, values). The last two have one shape,
// which is that of x except along the axis.
struct PutAlongAttrs {
  AlongAttrs along;
  int64_t include_self = 1;  // Only the ops of extrema take 0.
};

}  // namespace oarlock
