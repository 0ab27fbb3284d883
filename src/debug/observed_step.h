#pragma once

#include "debug/nan/nan_check.h"
#include "dispatch/timeline.h"
#include "graph/observer.h"

namespace oarlock::debug {

// One step of an optimizer.
class ObservedStep {
 public:
  explicit ObservedStep(const char* optimizer)
      : optimizer_(optimizer), span_(Event::Kind::kOptimizerStep, optimizer) {}

  // Comes before any update, so that an alarm leaves all parameters as they were.
  void check_gradient(const Tensor& parameter, const Tensor& gradient) const {
    if (is_on(kNanCheck)) check_step(optimizer_, parameter, gradient);
  }

 private:
  const char* optimizer_;
  KindScope kind_{Activity::Kind::kOptimizerStep};
  Span span_;
};

}  // namespace oarlock::debug
