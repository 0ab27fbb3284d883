#pragma once

#include <optional>

#include "dispatch/timeline.h"
#include "graph/observer.h"
#include "lazy/context.h"

namespace oarlock {

// Lets the debugging tools and the profiler follow one op through its steps.
class ObservedOp {
 public:
  explicit ObservedOp(OpCall& call);

  // If so, the call must take the general path, which alone can say why it chose its kernel.
  static bool logs_kernel() { return is_on(kLog); }
  void end_inference();
  void run_kernel(bool overwrites, Work kernel);
  static void record(const OpCall& call);

 private:
  const OpCall& call_;
  std::optional<EagerScope> at_once_;
  std::string shapes_;
  std::optional<Span> whole_;
  std::optional<Span> inference_;
};

// As in "float32[2, 3], float32[3]".
std::string describe_operands(const OpCall& call);

}  // namespace oarlock
