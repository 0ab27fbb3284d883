// Short locks that a forked child finds open.
#pragma once

#include <mutex>

namespace oarlock {

// The mutex that guards `object`. Many objects share one, so never hold two, and under one run no
// kernel, user code or destructor of a tensor or node.
std::mutex& mutex_of(const void* object);

}  // namespace oarlock
