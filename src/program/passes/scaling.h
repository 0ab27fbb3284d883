#pragma once

#include "program/passes/editor.h"

namespace oarlock::program {

// x * factor + shift.
struct Scaling {
  Argument x;
  double factor = 1;
  double shift = 0;
};

// If the step does that with plain numbers.
std::optional<Scaling> scaling_of(const Step* step);

}  // namespace oarlock::program
