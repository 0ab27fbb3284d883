#include "autograd/recorded_rules.h"

#include "ops/common.h"

namespace oarlock {
namespace {

constinit thread_local bool is_required = false;

}  // namespace

RequireRecordedRules::RequireRecordedRules() : outer_(std::exchange(is_required, true)) {}
RequireRecordedRules::~RequireRecordedRules() { is_required = outer_; }

void check_recorded(const Tensor& result, std::string_view node) {
  if (!is_required || requires_grad(result) || !any(result != 0).item<bool>()) return;
  fail(ErrorKind::kPreconditionNotMet, "jvp",
       "the backward or a hook of {} gave a gradient with no history; compute it with tensor ops",
       node);
}

}  // namespace oarlock
