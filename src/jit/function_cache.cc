#include "jit/function_cache.h"

#include <algorithm>
#include <ostream>

#include "core/device.h"
#include "core/flags.h"
#include "core/upcalls.h"
#include "dispatch/mode.h"
#include "dispatch/timeline.h"
#include "graph/observer.h"

namespace oarlock::jit {
namespace {

constexpr size_t kMostTraces = 32;
constexpr int kMostMisses = 32;

std::atomic<bool> is_enabled = true;

[[noreturn]] void fail_contract(const std::string& how) {
  fail(ErrorKind::kPreconditionNotMet, "to_static",
       "with full_graph=True this call would have repeated an earlier one, but {}", how);
}

// A device graph under capture learns of optimizers and writes only if the function runs.
bool must_run() { return (has_devices() && is_capturing()) || !ModeStack::allows_replay(); }

}  // namespace

Results FunctionCache::call(int64_t variant, int64_t version, const std::vector<Tensor>& arguments,
                            Body body) {
  // Inside another static function, the ops join the outer one's queue. Under vmap, the results
  // would only be stand-ins.
  if (thread_state.lazy != nullptr || !is_enabled || thread_state.shadow_modes != 0) return body();
  if (!observes_ops()) [[likely]] {
    return call_compiled(variant, version, arguments, body, nullptr);
  }
  Span span(Event::Kind::kStaticCall, "to_static", current_origin());
  if (!is_on(kOpByOp)) return call_compiled(variant, version, arguments, body, &span);
  keep_as_latest({.breaks = {{std::string(kToolIsOn), {}}}});
  return body();
}

Results FunctionCache::call_compiled(int64_t variant, int64_t version,
                                     const std::vector<Tensor>& arguments, Body body, Span* span) {
  if (!caches_.options.full_graph || variant == kUnrepeatable || must_run()) {
    return after_losses_->take_one() || after_misses_.take_one()
               ? body()
               : run_body(arguments, nullptr, nullptr, body);
  }
  const Signature signature(variant, version, arguments);
  std::optional<Match> match = find_match(signature, arguments);
  if (!match)
    return after_misses_.take_one() ? body() : run_body(arguments, &signature, nullptr, body);
  if (flags::check_static != 0) {
    const std::shared_ptr<const Trace> expected = match->trace;
    match.reset();
    return run_body(arguments, &signature, expected.get(), body);
  }
  if (span != nullptr) span->name = "to_static, function skipped";
  return repeat(*match, arguments);
}

std::optional<Results> FunctionCache::try_skip(int64_t variant, int64_t version,
                                               const std::vector<Tensor>& arguments) {
  if (thread_state.lazy != nullptr || !is_enabled || observes_ops() || flags::check_static != 0 ||
      must_run()) {
    return std::nullopt;
  }
  const Signature signature(variant, version, arguments);
  std::optional<Match> match = find_match(signature, arguments);
  if (!match) return std::nullopt;
  return repeat(*match, arguments);
}

std::optional<FunctionCache::Match> FunctionCache::find_match(
    const Signature& signature, const std::vector<Tensor>& arguments) const {
  for (std::shared_ptr<const Trace>& trace : traces_for(signature)) {
    if (!trace->is_confirmed() || trace->epoch != trace_epoch() ||
        trace->version != signature.version) {
      continue;
    }
    if (std::optional<Trace::Bound> bound = trace->bind(signature, arguments)) {
      return Match{std::move(trace), std::move(*bound)};
    }
  }
  return std::nullopt;
}

Results FunctionCache::repeat(Match& match, const std::vector<Tensor>& arguments) {
  Results results{match.trace->repeat(std::move(match.bound), arguments), match.trace->label};
  const std::lock_guard lock(mutex_of(this));
  ++counts_.replays;
  ++counts_.skips;
  misses_in_a_row_ = 0;
  latest_trace_.swap(match.trace);
  return results;
}

void FunctionCache::visit_references(ReferenceVisitor& visitor) const {
  const std::lock_guard lock(mutex_of(this));
  for (const std::shared_ptr<const Trace>& trace : traces_) {
    for (const GradientUse& use : trace->gradients) {
      if (use.slot) visitor.visit(*use.slot);
    }
    for (const Ref<GradSlot>& leaf : trace->outcome.leaves) visitor.visit(*leaf);
    for (const Ref<Node>& node : trace->outcome.older_nodes) visitor.visit(*node);
  }
}

FunctionCache::Traces FunctionCache::traces_for(const Signature& signature) const {
  Traces found;
  if (!signature.obstacle.empty()) return found;
  const std::lock_guard lock(mutex_of(this));
  for (const std::shared_ptr<const Trace>& trace : traces_) {
    if (trace->signature == signature.cells) found.push_back(trace);
  }
  return found;
}

Results FunctionCache::run_body(const std::vector<Tensor>& arguments, const Signature* signature,
                                const Trace* expected, Body body) {
  Call call(caches_, arguments, signature, expected != nullptr);
  Results results = call.run(body);
  if (expected != nullptr) {
    if (!call.trace) {
      const Break& first = call.summary.breaks.front();
      fail_contract(first.reason + (first.location.empty() ? "" : " at " + first.location));
    }
    const std::string difference = call.trace->difference_from(*expected, call.op_locations);
    if (!difference.empty()) fail_contract(difference);
  } else if (call.trace) {
    learn(call.trace, *signature, results, call.summary);
  }
  if (!results.obstacle.empty()) call.summary.breaks.push_back({results.obstacle, {}});
  if (signature == nullptr) weigh_recording(call.summary);
  count(std::move(call.summary));
  return results;
}

void FunctionCache::learn(const std::shared_ptr<Trace>& trace, const Signature& signature,
                          const Results& results, Summary& summary) {
  std::shared_ptr<const Trace> replaced;  // Freed after the lock.
  for (const std::shared_ptr<const Trace>& earlier : traces_for(signature)) {
    if (trace->competes_with(*earlier)) replaced = earlier;
  }
  if (replaced && replaced->epoch != trace->epoch) {
    // Do not confirm: a layer's new tensor with the old one's values would pass for a constant.
    summary.breaks.push_back(
        {"a layer, an optimizer or a parameter changed since the call before", {}});
  } else if (replaced) {
    const std::string difference = trace->difference_from(*replaced, {});
    if (!difference.empty()) {
      summary.breaks.push_back({"it differs from the call before: " + difference, {}});
    } else if (replaced->version == trace->version && !results.is_provisional) {
      trace->confirm(*replaced, results.captured);
    }
  }
  const std::lock_guard lock(mutex_of(this));
  if (!replaced && traces_.size() >= kMostTraces) {
    replaced = traces_.front();
    summary.breaks.push_back({"its arguments keep differing in shape, value or identity", {}});
  }
  std::erase(traces_, replaced);
  traces_.push_back(trace);
}

// After a rest, one more loss is enough for the next. A call of many ops counts as several.
void FunctionCache::weigh_recording(Summary& summary) {
  constexpr int64_t kMostLosses = 32;
  constexpr int64_t kOpsPerLoss = 4096;
  // A compiled backward pass gives the time of recording back.
  const int64_t gain = summary.gain + (summary.nodes > 0 ? 2 * summary.ops * kRecordingTime : 0);
  const std::lock_guard lock(mutex_of(this));
  if (gain >= 0 || summary.compiles > 0) {  // Misses have a back-off of their own.
    losses_in_a_row_ = 0;
    after_losses_->reset_length();
    return;
  }
  losses_in_a_row_ += std::min(1 + summary.ops / kOpsPerLoss, kMostLosses / 4);
  if (losses_in_a_row_ < kMostLosses) return;
  after_losses_->begin_run();
  summary.breaks.push_back(
      {"its ops are too small to repay recording, so the next calls run eagerly", {}});
}

void FunctionCache::count(Summary summary) {
  {
    const std::lock_guard lock(mutex_of(this));
    counts_.compiles += summary.compiles;
    if (summary.compiles == 0) {
      ++counts_.replays;
      misses_in_a_row_ = 0;
    } else if (++misses_in_a_row_ == kMostMisses) {
      misses_in_a_row_ = 0;
      after_misses_.begin_run();
      summary.breaks.push_back(
          {"every call needs a new program, so the next ones run eagerly", {}});
    }
  }
  keep_as_latest(std::move(summary));
}

void FunctionCache::keep_as_latest(Summary summary) {
  std::shared_ptr<const Trace> previous;  // Freed after the lock, as is the previous summary.
  const std::lock_guard lock(mutex_of(this));
  std::swap(latest_, summary);
  previous.swap(latest_trace_);
}

Report FunctionCache::explain() const {
  Report report;
  Summary latest;
  {
    const std::lock_guard lock(mutex_of(this));
    report = counts_;
    if (const Trace* trace = latest_trace_.get()) {
      const std::shared_ptr<const CompiledSegment>& compiled = trace->routine.compiled;
      latest = {.segments = {compiled},
                .ops = compiled->op_count(),
                .kernels = compiled->kernel_count(),
                .nodes = trace->node_count,
                .saved_bytes = trace->saved_bytes};
    } else {
      latest = latest_;
    }
  }
  report.ops = latest.ops;
  report.kernels = latest.kernels;
  report.nodes = latest.nodes;
  report.saved_bytes = latest.saved_bytes;
  report.breaks = std::move(latest.breaks);
  for (int number = 0; const std::shared_ptr<const CompiledSegment>& compiled : latest.segments) {
    report.program += fmt::format("-- program {}\n{}", ++number, compiled->describe());
  }
  return report;
}

std::ostream& operator<<(std::ostream& stream, const Report& report) {
  stream << fmt::format(
      "compiles: {}, replays: {}, skips: {}\nops: {}, kernels: {}, nodes: {}, saved_bytes: {}\n",
      report.compiles, report.replays, report.skips, report.ops, report.kernels, report.nodes,
      report.saved_bytes);
  for (const auto& [reason, location] : report.breaks) {
    stream << "break" << (location.empty() ? "" : " at ") << location << ": " << reason << '\n';
  }
  return stream << report.program;
}

StaticFunction::StaticFunction(Function function, const Options& options)
    : function_(std::move(function)), cache_(std::make_shared<FunctionCache>(options)) {
  check(static_cast<bool>(function_), "to_static", "the function is empty");
}

std::vector<Tensor> StaticFunction::operator()(const std::vector<Tensor>& inputs) const {
  return cache_->call(0, 0, inputs, [&] { return Results{function_(inputs)}; }).tensors;
}

Report StaticFunction::explain() const { return cache_->explain(); }

void enable_to_static(bool enabled) { is_enabled = enabled; }

NotToStatic::NotToStatic() {
  graph_break("it called a function marked not_to_static");
  suspended_ = std::exchange(thread_state.lazy, nullptr);
}

NotToStatic::~NotToStatic() { thread_state.lazy = suspended_; }

}  // namespace oarlock::jit
