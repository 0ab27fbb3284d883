// Mutexes for short sections. A fork takes them all first, and releases them in both processes.
#pragma once

#include <mutex>

namespace oarlock {

// The mutex that guards `object`. Many objects share one, so never hold two, and under one run no
// kernel, user code or destructor of a tensor or node.
std::mutex& mutex_of(const void* object);

}  // namespace oarlock
