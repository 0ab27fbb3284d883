// Upgraders serve the stored calls whose functions have since changed or gone.
//
// An upgrader is an export (op/function_def.h) that only files can call. It has the stored name and
// the old parameters and defaults, and does the old job with today's functions. So to change a
// function, copy its export to one of these lists first. No upgrader is needed to add a parameter
// that has a default, to reorder parameters, or to widen a type.
#pragma once

#include "op/function_def.h"

namespace oarlock::program::oarlock_format {

std::vector<FunctionDef> tensor_upgraders();
std::vector<FunctionDef> nn_upgraders();

}  // namespace oarlock::program::oarlock_format
