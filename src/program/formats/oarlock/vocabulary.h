// The names under which .oarlock files store calls.
//
// A stored name keeps its meaning for good, while the API may change. When a function changes or
// goes, an upgrader (upgraders.h) takes over its stored name, and today's function, if there is
// one, is stored under the next revision: "pad@2", then "pad@3". An older release refuses that name
// instead of misreading the call. signatures.txt lists every signature that was ever stored, and a
// test fails if one of them is no longer served.
#pragma once

#include "program/functions.h"

namespace oarlock::program::oarlock_format {

// Today's functions and the upgraders, by stored name.
const FunctionTable& vocabulary();

// The name under which a call to today's function `name` is stored.
std::string stored_name(std::string_view name);

// The vocabulary as the lines of signatures.txt.
std::vector<std::string> signatures();

}  // namespace oarlock::program::oarlock_format
