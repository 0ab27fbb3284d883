// Hands each node of a pass to the tools that are on.
#include "debug/pass_observer.h"

#include "core/flags.h"
#include "core/log.h"
#include "debug/graph/dump.h"
#include "debug/graph/marks.h"
#include "debug/nan/nan_check.h"
#include "dispatch/timeline.h"
#include "lazy/op_queue.h"
#include "oarlock/debug.h"
#include "oarlock/runtime.h"

namespace oarlock::debug {
namespace {

void log_memory(const Node& node) {
  const MemoryStats stats = memory_stats();
  const auto megabytes = [](int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  write_log(fmt::format(
      "memory after {}: allocated {:.3f} MB, reserved {:.3f} MB, peak allocated {:.3f} MB, peak "
      "reserved {:.3f} MB",
      node.name(), megabytes(stats.allocated_bytes),
      megabytes(stats.allocated_bytes + stats.cached_bytes), megabytes(stats.peak_allocated_bytes),
      megabytes(stats.peak_reserved_bytes)));
}

void log_node(const Node& node) {
  const Origin& origin = origin_at(node.origin);
  const std::string location = location_of(origin);
  write_log(fmt::format("node {} ({}){}{}{}{}", node.name(), static_cast<const void*>(&node),
                        origin.layer.empty() ? "" : " in ", origin.layer,
                        location.empty() ? "" : " from ", location));
}

std::string message_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an unknown exception";
  }
}

class WatchedPass final : public PassObserver {
 public:
  WatchedPass(const std::vector<Edge>& roots, const std::string& dump_directory, bool to_leaves)
      : name_(to_leaves ? "backward" : "grad") {
    const bool lists_stacks = flags::forward_stack_path.is_set();
    if (!dump_directory.empty() || lists_stacks || is_on(kMarkedNodes)) {
      Graph graph(roots, to_leaves);
      if (lists_stacks) append_call_stacks(graph, flags::forward_stack_path.get());
      dump_ = Dump::plan(std::move(graph), dump_directory);
    }
    // These read values between the nodes.
    if (dump_ || is_on(kOpByOp)) {
      graph_break(kToolIsOn);
      at_once_.emplace();
    }
  }

  void run_pass(Work pass) override {
    const bool logs = is_logged(Topic::kBackward, kLogPasses);
    if (logs) write_log(fmt::format("{} begins", name_));
    try {
      const Span span(Event::Kind::kPass, name_);
      const KindScope kind(Activity::Kind::kBackward);
      pass();
    } catch (...) {
      if (dump_) write_dump_of_failure(std::current_exception());
      throw;
    }
    if (logs) write_log(fmt::format("{} has run {} nodes", name_, node_count_));
    if (!dump_) return;
    try {
      dump_->write({});
    } catch (Error& error) {
      error.add_note("The pass itself has finished; only its dump failed.");
      throw;
    }
  }

  void run_node(Node& node, Work turn) override {
    std::optional<int> level;
    for (const Mark& mark : marks_of(node)) level = mark.log_level ? mark.log_level : level;
    std::optional<EagerScope> at_once;
    std::optional<VlogGuard> logging;
    if (level) {
      logging.emplace(*level);
      at_once.emplace();
    }
    if (is_logged(Topic::kBackward, kLogSteps)) log_node(node);
    if (dump_) dump_->graph().begin_turn(node);
    {
      const RuleScope rule(&node);
      const Span span(Event::Kind::kNode, node.name(), node.origin);
      turn();
    }
    check_.reset();
    if (dump_) dump_->graph().end_turn();
    ++node_count_;
    if (is_on(kMemoryLog)) log_memory(node);
  }

  void run_rule(Node& node, std::span<const Tensor> gradients, Work rule) override {
    for (const Tensor& gradient : gradients) see_incoming(node, gradient);
    if (is_on(kNanCheck)) check_.emplace(node, gradients);
    {
      // The user's own rule has lines of its own.
      std::optional<RuleScope> own_lines;
      std::optional<LayerScope> layer;
      if (node.has_own_rule()) {
        own_lines.emplace(nullptr);
        layer.emplace(intern_path(origin_at(node.origin).layer));
      }
      const Span span(Event::Kind::kRule, node.name());
      rule();
    }
    if (check_ && node.leaf) check_->check_leaf();
  }

  void see_result(Node& node, int input, const Tensor& gradient) override {
    if (dump_) dump_->see_result(input, gradient);
    if (is_logged(Topic::kBackward, kLogValues)) {
      write_log(fmt::format("node {} gave input {} {}", node.name(), input,
                            describe(statistics_of(gradient))));
    }
    if (check_) check_->check_result(input, gradient);
  }

  void see_target(Node& node, const Tensor& gradient) override {
    if (node.leaf) see_incoming(node, gradient);
    if (is_on(kNanCheck)) check_arrival(node, gradient);
  }

 private:
  void see_incoming(const Node& node, const Tensor& gradient) {
    if (dump_) dump_->graph().add_incoming(gradient);
    if (is_logged(Topic::kBackward, kLogValues)) {
      write_log(fmt::format("node {} got {}", node.name(), describe(statistics_of(gradient))));
    }
  }

  // The error of the pass matters more than that of its dump.
  void write_dump_of_failure(const std::exception_ptr& thrown) {
    if (!thrown) return;  // The thread is being ended.
    try {
      dump_->write(message_of(thrown));
    } catch (const std::exception& error) {
      write_log(fmt::format("the dump of a failed pass could not be written: {}", error.what()));
    }
  }

  const char* name_;
  std::unique_ptr<Dump> dump_;
  std::optional<EagerScope> at_once_;
  std::optional<NodeCheck> check_;  // Of the node whose turn it is.
  int64_t node_count_ = 0;
};

}  // namespace

std::unique_ptr<PassObserver> make_pass_observer(const std::vector<Edge>& roots,
                                                 const std::string& dump_directory,
                                                 bool to_leaves) {
  return std::make_unique<WatchedPass>(roots, dump_directory, to_leaves);
}

}  // namespace oarlock::debug
