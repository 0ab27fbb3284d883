#pragma once

#include <cstdint>

namespace oarlock {

// "argsort" gives the first `count` positions of each row's order.
struct SortAttrs {
  int64_t count;
  int64_t descending;
};

// "searchsorted" takes (sorted rows, values), of one dtype.
struct SearchAttrs {
  int64_t right;
};

}  // namespace oarlock
