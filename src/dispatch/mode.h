#pragma once

namespace oarlock {

class Recording;

// What this thread does beside running ops.
struct Mode {
  bool grad_enabled = true;
  bool packs_saved_values = false;
  Recording* recording = nullptr;
};
extern constinit thread_local Mode thread_mode;

}  // namespace oarlock
