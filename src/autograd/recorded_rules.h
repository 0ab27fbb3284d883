// jvp differentiates a backward pass, so a rule or hook that leaves the graph would count as zero.
#pragma once

#include <string_view>

#include "oarlock/tensor.h"

namespace oarlock {

// While it lives, this thread refuses such code.
class RequireRecordedRules {
 public:
  RequireRecordedRules();
  RequireRecordedRules(const RequireRecordedRules&) = delete;
  RequireRecordedRules& operator=(const RequireRecordedRules&) = delete;
  ~RequireRecordedRules();

 private:
  bool outer_;
};

// `result` is what the user's code at `node` made of a gradient that has a history.
void check_recorded(const Tensor& result, std::string_view node);

}  // namespace oarlock
