#pragma once

#include "dispatch/node.h"
#include "oarlock/autograd/custom_function.h"

namespace oarlock {

// Null unless `rule` is that of a custom function.
const CustomFunction* custom_function_of(const NodeRule& rule);

}  // namespace oarlock
