#pragma once

namespace oarlock {

class Trace;

// What this thread does beside running ops.
struct Mode {
  bool grad_enabled = true;
  Trace* trace = nullptr;
};
extern constinit thread_local Mode thread_mode;

}  // namespace oarlock
