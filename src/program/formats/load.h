// The one way in for programs of any format, from C++ and from Python.
//
// A format has a folder here. Its reader translates the file to the JSON that docs/programs.md
// specifies, and hands that to oarlock/parse.h. So one parser checks all programs, and each has the
// text that Python reads and that saving writes back.
#pragma once

#include <string>

#include "program/definition.h"

namespace oarlock::program {

// `prefix` is a path without the format's extension.
Contents load(const std::string& prefix);

}  // namespace oarlock::program
