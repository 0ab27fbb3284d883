// Hands each op to the tools that are on.
#include "graph/observer.h"

#include <unordered_set>

#include "autograd/node_use.h"
#include "core/log.h"
#include "debug/graph/marks.h"
#include "debug/nan/nan_check.h"
#include "debug/pass_observer.h"
#include "debug/statistics.h"
#include "dispatch/observed_op.h"
#include "graph/leaf.h"

namespace oarlock {
namespace debug {
namespace {

// Recurrences detach a long history on every step.
constexpr size_t kMostNodesBehindCut = 4096;

void log_op(const OpCall& call) {
  std::string results;
  for (const Tensor& y : call.outputs) {
    if (y.defined())
      results += fmt::format("{}{}{}", results.empty() ? " -> " : ", ", y.dtype(), y.shape());
  }
  const Origin& origin = origin_at(call.origin);
  const std::string location = location_of(origin);
  write_log(fmt::format("op {}({}){}{}{}{}{}", call.op.name, describe_operands(call), results,
                        origin.layer.empty() ? "" : " in ", origin.layer,
                        location.empty() ? "" : " at ", location));
}

void note_use(const Tensor& x, OriginId origin) {
  const TensorImpl& impl = x.impl();
  if (!impl.grad_slot || impl.node) return;
  GradSlot& slot = *impl.grad_slot;
  const std::lock_guard lock(mutex_of(&slot));
  // A look at it under no_grad, as for a log, says less than a cut does.
  if (slot.cut != 0 && !thread_state.grad_enabled) return;
  slot.last_use = origin;
  slot.last_use_was_recorded = thread_state.grad_enabled;
  slot.cut = 0;
}

void note_cut(GradSlot& slot, OriginId origin) {
  const std::lock_guard lock(mutex_of(&slot));
  if (slot.cut == 0) slot.cut = origin;
}

class Tools final : public Observer {
 public:
  void run_kernel(const OpCall& call, bool overwrites, Work kernel) const override {
    if (overwrites) call.out().impl().storage->last_write = call.origin;
    for (int i = 0; i < call.inputs.size() && i < kFirstOutputBit; ++i) {
      if (has_axis(call.op.writes, i) && call.in(i).defined()) {
        call.in(i).impl().storage->last_write = call.origin;
      }
    }
    if (is_on(kNanCheck)) {
      run_checked(call, overwrites, kernel);
    } else {
      kernel();
    }
    if (call.op.kind == OpKind::kAllocation || !is_logged(Topic::kOps, kLogValues)) return;
    for (const Tensor& y : call.outputs) {
      if (y.defined())
        write_log(fmt::format("op {} gave {}", call.op.name, describe(statistics_of(y))));
    }
  }

  void see_op(const OpCall& call) const override {
    if (is_logged(Topic::kOps, kLogSteps)) log_op(call);
    if (current_activity().kind != Activity::Kind::kForward) return;
    for (int i = 0; i < call.inputs.size(); ++i) {
      if (call.in(i).defined()) note_use(call.in(i), call.origin);
    }
  }

  void see_node(Node& node) const override {
    if (is_on(kMarking)) mark(node);
    for (const NodeInput& input : std::span(node.inputs(), node.input_count)) {
      Node* next = input.edge.node.get();
      if (next != nullptr && next->leaf && next->unique()) next->origin = node.origin;
    }
  }

  // Tells the leaves behind `x`, so that a dump can say why one of them got no gradient.
  void see_cut(const Tensor& x) const override {
    const Activity& activity = current_activity();
    const TensorImpl& impl = x.impl();
    if (activity.is_hidden || activity.kind != Activity::Kind::kForward || !impl.requires_grad)
      return;
    const OriginId origin = current_origin();
    if (!impl.node && impl.grad_slot) note_cut(*impl.grad_slot, origin);
    std::vector<Ref<Node>> found = {impl.node};
    std::unordered_set<const Node*> seen;
    for (size_t i = 0; i < std::min(found.size(), kMostNodesBehindCut); ++i) {
      const Ref<Node> node = found[i];
      if (!node) continue;
      if (node->leaf) note_cut(*node->leaf, origin);
      const std::optional<NodeUse> use = NodeUse::unless_released(*node);
      for (const NodeInput& input : std::span(node->inputs(), use ? node->input_count : 0)) {
        if (seen.insert(input.edge.node.get()).second) found.push_back(input.edge.node);
      }
    }
  }

  std::unique_ptr<PassObserver> observe_pass(const std::vector<Edge>& roots,
                                             const std::string& dump_directory,
                                             bool to_leaves) const override {
    return make_pass_observer(roots, dump_directory, to_leaves);
  }
};

constinit const Tools kTools;

}  // namespace
}  // namespace debug

const Observer& debug_observer() { return debug::kTools; }

}  // namespace oarlock
