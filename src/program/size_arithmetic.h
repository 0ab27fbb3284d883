#pragma once

#include <string_view>

#include "oarlock/dtype.h"

namespace oarlock::program {

// Python's arithmetic and comparisons, for sizes. An integer that overflows is an error.
Scalar calculate(std::string_view symbol, const Scalar& x, const Scalar& y);

}  // namespace oarlock::program
