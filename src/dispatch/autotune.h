#pragma once

namespace oarlock {

// Called when a backward pass has finished.
inline void advance_autotune_step() {}

}  // namespace oarlock
