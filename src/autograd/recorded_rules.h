// Differentiating a backward pass in which the user's code ran. What a rule or hook computed
// outside the graph would count as a constant.
#pragma once

#include <string_view>

#include "autograd/dependence.h"

namespace oarlock {

// One call of a rule or hook under create_graph.
class RecordedCall {
 public:
  // `sources` are what the sets of `known` refer to.
  explicit RecordedCall(Dependences known = {}, std::vector<Edge> sources = {})
      : known_(std::move(known)), sources_(std::move(sources)) {}

  template <class Code>
  auto run(const Code& code) {
    const DependenceScope scope(known_, &sources_);
    return code();
  }

  // Returns an alias of `result`. If a later pass needs a derivative that its history lacks, that
  // pass fails, and blames `code` of `node`.
  Tensor guard(Tensor result, std::string_view code, std::string_view node) const;

 private:
  Dependences known_;
  std::vector<Edge> sources_;
};

enum class RulePolicy : uint8_t {
  kGuard,
  kRequireHistory,  // For jvp: a result with no history is refused at once.
  kTrust,           // For gradcheck, which finds a missing term by itself.
};

// Sets how this thread treats the results of rules and hooks, for as long as it lives.
class RulePolicyScope {
 public:
  explicit RulePolicyScope(RulePolicy policy);
  RulePolicyScope(const RulePolicyScope&) = delete;
  RulePolicyScope& operator=(const RulePolicyScope&) = delete;
  ~RulePolicyScope();

 private:
  RulePolicy outer_;
};

// `result` is what the user's code at `node` made of a gradient that has a history.
void check_recorded(const Tensor& result, std::string_view node);

}  // namespace oarlock
