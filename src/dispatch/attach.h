#pragma once

#include <span>

#include "op/op.h"

namespace oarlock {

// As attach_rule, for the results of one op that has several.
void attach_rule_to_all(const OpDef& op, Inputs inputs, Attrs attrs,
                        std::span<const Tensor> results);

}  // namespace oarlock
