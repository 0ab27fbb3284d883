// Static functions (to_static). A FunctionCache holds all that is known of one function: its
// compiled segments, its traces and the counts for explain(). Reading order:
//   call.h     runs the body with ops deferred (src/lazy), and looks up each flushed segment
//   compile/   turns a segment into fused kernels and a memory plan; passes/ rewrite it first
//   backward/  collapses the call's graph nodes into one, whose backward is compiled too
//   replay/    with full_graph, traces a call so that later ones can skip the body
#pragma once

#include "autograd/references.h"
#include "dispatch/timeline.h"
#include "jit/call.h"

namespace oarlock::jit {

// Runs of calls that stay eager. Each run is twice as long as the last, up to a limit.
class EagerCalls {
 public:
  explicit EagerCalls(int64_t longest) : longest_(longest) {}

  // Counts one call, if it falls in a run. It needs no lock, since a lost count does no harm.
  bool take_one() {
    const int64_t left = left_.load(std::memory_order_relaxed);
    if (left > 0) left_.store(left - 1, std::memory_order_relaxed);
    return left > 0;
  }
  void begin_run() { left_ = std::exchange(next_, std::min(2 * next_, longest_)); }
  void reset_length() { next_ = kShortest; }

 private:
  static constexpr int64_t kShortest = 64;

  int64_t longest_;
  int64_t next_ = kShortest;
  std::atomic<int64_t> left_ = 0;
};

class FunctionCache {
 public:
  explicit FunctionCache(const Options& options) : caches_{options} {}

  // Calls with another `variant` never share a trace. With kUnrepeatable, `body` always runs.
  // `version` names the state that `body` reads: a trace of another one is out of date.
  static constexpr int64_t kUnrepeatable = -1;
  Results call(int64_t variant, int64_t version, const std::vector<Tensor>& arguments, Body body);
  // Replays a matching trace, if there is one and no tool is on. Otherwise it does nothing.
  std::optional<Results> try_skip(int64_t variant, int64_t version,
                                  const std::vector<Tensor>& arguments);

  // Calls that are not to be traced run eagerly for a while after recording has not paid. A caller
  // that takes one of these may run the body itself.
  const std::shared_ptr<EagerCalls>& resting_calls() const { return after_losses_; }

  Report explain() const;
  // Visits the parts of graphs that its traces hold.
  void visit_references(ReferenceVisitor& visitor) const;

 private:
  using Traces = SmallVector<std::shared_ptr<const Trace>, 4>;

  Results call_compiled(int64_t variant, int64_t version, const std::vector<Tensor>& arguments,
                        Body body, Span* span);
  struct Match {
    std::shared_ptr<const Trace> trace;
    Trace::Bound bound;
  };
  std::optional<Match> find_match(const Signature& signature,
                                  const std::vector<Tensor>& arguments) const;
  Results repeat(Match& match, const std::vector<Tensor>& arguments);
  Traces traces_for(const Signature& signature) const;
  Results run_body(const std::vector<Tensor>& arguments, const Signature* signature,
                   const Trace* expected, Body body);
  void learn(const std::shared_ptr<Trace>& trace, const Signature& signature,
             const Results& results, Summary& summary);
  void weigh_recording(Summary& summary);
  void count(Summary summary);
  void keep_as_latest(Summary summary);

  Caches caches_;

  // mutex_of(this) guards the rest.
  std::vector<std::shared_ptr<const Trace>> traces_;  // The latest is last.
  Report counts_;
  Summary latest_;
  std::shared_ptr<const Trace> latest_trace_;  // If the latest call repeated it.
  int misses_in_a_row_ = 0;
  int64_t losses_in_a_row_ = 0;
  EagerCalls after_misses_{4096};  // A miss is a call that needs a new program.
  // A loss is a call whose recording does not pay.
  const std::shared_ptr<EagerCalls> after_losses_ = std::make_shared<EagerCalls>(1024);
};

}  // namespace oarlock::jit
