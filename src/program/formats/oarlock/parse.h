// The text of a program: the JSON that docs/programs.md specifies, and Python's jit.save writes.
#pragma once

#include "program/definition.h"

namespace oarlock::program::oarlock_format {

// The text is untrusted. Whatever would break the invariants of a Definition is an Error.
std::shared_ptr<const Definition> parse(std::string_view source);

}  // namespace oarlock::program::oarlock_format
