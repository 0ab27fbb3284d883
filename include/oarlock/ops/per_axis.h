#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "oarlock/small_vector.h"

namespace oarlock {

// A setting of a sliding window: one number for every spatial axis, or a list with one for each.
struct PerAxis {
  PerAxis() = default;
  // NOLINTBEGIN(google-explicit-constructor): written as a plain number or list.
  PerAxis(int64_t all) : values{all} {}
  PerAxis(std::initializer_list<int64_t> each) : values(each) {}
  PerAxis(Dims each) : values(std::move(each)) {}
  // NOLINTEND(google-explicit-constructor)

  Dims values;
};

}  // namespace oarlock
