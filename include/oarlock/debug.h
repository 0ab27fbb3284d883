// Guards that narrow the debugging tools to a part of a program. Each acts on its own thread.
// The tools themselves are flags (runtime.h) and options of backward and grad (autograd.h).
#pragma once

#include <map>
#include <memory>
#include <string>

namespace oarlock::debug {

class Guard {
 protected:
  explicit Guard(std::shared_ptr<void> state) : state_(std::move(state)) {}

 public:
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

 private:
  std::shared_ptr<void> state_;
};

// Wraps forward code. A later pass over the nodes made meanwhile dumps only those and their
// neighbours, into `directory`. With `with_values` it also writes the gradients on their edges.
struct CaptureBackwardSubgraph : Guard {
  explicit CaptureBackwardSubgraph(const std::string& directory, bool with_values = false);
};

// Sets the log level at once: of all modules, or of "ops", "kernels" and "backward" apart.
struct VlogGuard : Guard {
  explicit VlogGuard(int level);
  explicit VlogGuard(const std::map<std::string, int>& module_levels);
};

// Wraps forward code. The level holds while the nodes made meanwhile run.
struct BackwardVlogGuard : Guard {
  explicit BackwardVlogGuard(int level);
};

}  // namespace oarlock::debug
