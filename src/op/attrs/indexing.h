#pragma once

#include <cstdint>

namespace oarlock {

// "index" takes (x, indices...) and "index_put" takes (x, values, indices...). The k index tensors
// are int64 and of one shape, which replaces the k axes of x that start at `axis`.
struct IndexAttrs {
  int64_t axis;
  int64_t wrap_negative = 1;  // Otherwise a negative index is an error.
  int64_t accumulate = 0;     // For index_put: add, where otherwise the last write wins.
};

// "take_along" takes (x, indices), and its adjoint "add_along" (values, indices).
struct AlongAttrs {
  int64_t axis;
  int64_t length;  // Of that axis in x.
};

}  // namespace oarlock
