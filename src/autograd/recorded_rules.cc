#include "autograd/recorded_rules.h"

#include "oarlock/ops/reduce/logic.h"
#include "ops/common.h"

namespace oarlock {
namespace {

constinit thread_local RulePolicy thread_policy = RulePolicy::kGuard;

Tensor with_gap(const Tensor& x, const std::vector<Edge>& missing, std::string code,
                std::string node);

// The identity on input 0. Its other inputs stand for sources whose derivative is missing, so it
// fails if a pass needs one of them.
class GapRule : public NodeRule {
 public:
  explicit GapRule(std::string code) : code_(std::move(code)) {}

  void run(Vjp& c) override {
    if (!c.g().defined()) return;
    std::vector<Edge> missing;
    for (int i = 1; i < c.input_count(); ++i) {
      if (c.needs(i)) refuse(c.node().name());
      missing.push_back(c.node().inputs()[i].edge);
    }
    // Higher derivatives would lack the same terms.
    c.set(0, c.creates_graph() ? with_gap(c.g(), missing, code_, std::string(c.node().name()))
                               : c.g());
  }

 private:
  [[noreturn]] void refuse(std::string_view node) const {
    fail(ErrorKind::kPreconditionNotMet, node,
         "{} cannot be differentiated again, since it uses values that were computed outside the "
         "graph: in forward, under no_grad, or through NumPy or Python numbers. Compute the "
         "gradient with tensor ops, from the incoming one and from saved inputs and outputs",
         code_);
  }

  std::string code_;
};

Tensor with_gap(const Tensor& x, const std::vector<Edge>& missing, std::string code,
                std::string node) {
  const Ref<Node> gap = begin_node(TensorRefs(missing.size() + 1, x));
  for (size_t i = 0; i < missing.size(); ++i) gap->inputs()[i + 1].edge = missing[i];
  finish_node(*gap, std::move(node), std::make_unique<GapRule>(std::move(code)), 1);
  Tensor result = make_alias(x);
  set_history(result, {gap, 0});
  return result;
}

}  // namespace

Tensor RecordedCall::guard(Tensor result, std::string_view code, std::string_view node) const {
  const SourceSet set = thread_policy == RulePolicy::kTrust ? 0 : known_.missing_from(result);
  std::vector<Edge> missing;
  for (size_t i = 0; i < sources_.size(); ++i) {
    if ((set & source_bit(i)) != 0 && sources_[i].node) missing.push_back(sources_[i]);
  }
  if (missing.empty()) return result;
  return with_gap(result, missing, std::string(code), std::string(node));
}

RulePolicyScope::RulePolicyScope(RulePolicy policy)
    : outer_(std::exchange(thread_policy, policy)) {}
RulePolicyScope::~RulePolicyScope() { thread_policy = outer_; }

void check_recorded(const Tensor& result, std::string_view node) {
  if (thread_policy != RulePolicy::kRequireHistory || requires_grad(result)) return;
  if (!any(result != 0).item<bool>()) return;
  fail(ErrorKind::kPreconditionNotMet, "jvp",
       "the backward or a hook of {} gave a gradient with no history; compute it with tensor ops",
       node);
}

}  // namespace oarlock
