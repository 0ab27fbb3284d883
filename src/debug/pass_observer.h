#pragma once

#include "graph/observer.h"

namespace oarlock::debug {

// Raises at once if a path that it will have to write to is unusable.
std::unique_ptr<PassObserver> make_pass_observer(const std::vector<Edge>& roots,
                                                 const std::string& dump_directory, bool to_leaves);

}  // namespace oarlock::debug
