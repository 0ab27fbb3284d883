#pragma once

namespace oarlock {

class Trace;

// What this thread does beside running ops.
struct Mode {
  bool grad_enabled = true;
  bool packs_saved_values = false;
  Trace* trace = nullptr;
};
extern constinit thread_local Mode thread_mode;

}  // namespace oarlock
