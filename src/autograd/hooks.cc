#include "autograd/hooks.h"

#include <algorithm>
#include <functional>

#include "autograd/recorded_rules.h"
#include "autograd/references.h"
#include "dispatch/logical_layout.h"
#include "lazy/context.h"
#include "lazy/op_queue.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/row_sparse.h"
#include "ops/common.h"

namespace oarlock {
namespace {

using detail::Hook;
using detail::HookList;

std::atomic<int64_t> hook_count = 0;
constinit thread_local std::vector<HookHandle>* temporary_handles = nullptr;
thread_local std::vector<std::function<void()>> final_hooks;
constinit thread_local BackwardScope* outermost_scope = nullptr;
constinit thread_local bool creating_graph = false;

HookHandle add_hook(const Tensor& x, const Edge& edge, const std::shared_ptr<Hook>& hook) {
  if (is_stand_in(x)) {
    fail(ErrorKind::kUnimplemented, "vmap",
         "a batched tensor cannot have a hook, or retain its gradient");
  }
  note_effect("it registered a hook");
  note_grad_flow_change(x);
  hook->slot = edge.slot;
  hook->shape = x.shape();
  hook->dtype = x.dtype();
  hook->place = x.place();
  Node& node = *edge.node;
  Extras& extras = node.leaf ? node.leaf->extras.make() : node.extras.make();
  std::shared_ptr<HookList> list;
  {
    const std::lock_guard lock(mutex_of(&extras));
    if (!extras.hooks) extras.hooks = std::make_shared<HookList>();
    list = extras.hooks;
  }
  HookHandle handle(list, hook);
  if (temporary_handles != nullptr) temporary_handles->push_back(handle);
  const std::lock_guard lock(mutex_of(list.get()));
  list->entries.push_back(hook);
  return handle;
}

void check_hook_result(const Tensor& result, const Tensor& given, const Node& node) {
  check(result.shape() == given.shape(), node.name(),
        "a hook returned the shape {} for a gradient of shape {}", result.shape(), given.shape());
  if (result.dtype() != given.dtype()) {
    fail(ErrorKind::kPermissionDenied, node.name(),
         "a hook changed the dtype of a gradient from {} to {}", given.dtype(), result.dtype());
  }
  if (result.place() != given.place()) {
    fail(ErrorKind::kPermissionDenied, node.name(), "a hook changed the place of a gradient");
  }
}

// The hook of retain_grads().
struct Retainer : ReferenceOwner {
  explicit Retainer(GradSlot& slot) : slot(Ref<GradSlot>::share(&slot)) {}

  void visit_references(ReferenceVisitor& visitor) const override { visitor.visit(*slot); }

  static Tensor keep(const Retainer& self, const Tensor& gradient) {
    Tensor kept = clone(gradient);  // Swapped with the old gradient, to free that unlocked.
    const std::lock_guard lock(mutex_of(self.slot.get()));
    if (!self.slot->orphaned) std::swap(self.slot->grad, kept);
    self.slot->cleared = false;
    return {};
  }

  Ref<GradSlot> slot;
};

}  // namespace

Hook::Hook() { ++hook_count; }
Hook::~Hook() { --hook_count; }

bool any_hook_exists() { return hook_count.load(std::memory_order_relaxed) > 0; }

void HookHandle::remove() const {
  const std::shared_ptr<HookList> list = list_.lock();
  const std::shared_ptr<Hook> hook = hook_.lock();  // Freed after the lock.
  if (!list || !hook) return;
  const std::lock_guard lock(mutex_of(list.get()));
  std::erase(list->entries, hook);
}

HookHandle register_hook(const Tensor& x, GradientHook hook) {
  check(static_cast<bool>(hook), "register_hook", "the hook is empty");
  const Edge edge = gradient_edge(x);
  if (!edge.node) {
    fail(ErrorKind::kPreconditionNotMet, "register_hook",
         "no gradient flows to a {} tensor with stop_gradient={}", x.dtype(),
         x.stop_gradient() ? "True" : "False");
  }
  const auto entry = std::make_shared<Hook>();
  entry->on_gradient = std::move(hook);
  return add_hook(x, edge, entry);
}

HookHandle register_reduce_hook(const Tensor& leaf, std::function<void()> hook) {
  check(static_cast<bool>(hook), "register_reduce_hook", "the hook is empty");
  return watch_leaf(leaf, {}, std::move(hook));
}

HookHandle watch_leaf(const Tensor& leaf, std::function<void()> on_start,
                      std::function<void()> on_reduce) {
  const Edge edge = gradient_edge(leaf);
  check(edge.node && edge.node->leaf, "register_reduce_hook",
        "needs a floating or complex leaf with stop_gradient=False");
  const auto entry = std::make_shared<Hook>();
  entry->on_start = std::move(on_start);
  entry->on_reduce = std::move(on_reduce);
  return add_hook(leaf, edge, entry);
}

void add_final_hook(std::function<void()> hook) {
  check(static_cast<bool>(hook), "add_final_hook", "the hook is empty");
  note_effect("it registered a hook");
  final_hooks.push_back(std::move(hook));
}

void retain_grads(const Tensor& x) {
  if (!is_grad_enabled() || x.is_leaf()) return;
  register_hook(
      x, with_state<GradientHook>(std::make_shared<Retainer>(grad_slot_of(x)), Retainer::keep));
}

Hooks hooks_in(const Extras& extras) {
  std::shared_ptr<HookList> list;
  {
    const std::lock_guard lock(mutex_of(&extras));
    list = extras.hooks;
  }
  if (!list) return {};
  const std::lock_guard lock(mutex_of(list.get()));
  return list->entries;
}

Tensor private_gradient(Tensor gradient) {
  if (!is_grad_enabled() && requires_grad(gradient)) gradient = gradient.detach();
  // A leaf's own handle, passed on under create_graph, is never the sole owner.
  return exclusive(std::move(gradient));
}

Tensor exclusive(Tensor gradient) {
  if (!is_sole_owner(gradient)) return clone(gradient);
  start_alias_group(gradient);  // A rule may have left it with any strides.
  return gradient;
}

void run_gradient_hooks(const Hooks& hooks, const Node& node, Tensor* gradients,
                        bool create_graph) {
  for (const std::shared_ptr<Hook>& hook : hooks) {
    Tensor& gradient = gradients[hook->slot];
    if (!hook->on_gradient) continue;
    if (!gradient.defined()) {
      if (node.leaf ||
          std::none_of(gradients, gradients + node.output_count, std::mem_fn(&Tensor::defined)))
        continue;
      gradient = empty_on(hook->place, hook->shape, hook->dtype).copy_(0);
    }
    {
      const GradMode mode(create_graph);
      gradient = private_gradient(std::move(gradient));
    }
    std::optional<RecordedCall> recorded;
    if (create_graph) recorded.emplace();
    const auto call = [&] { return hook->on_gradient(gradient); };
    if (Tensor result = recorded ? recorded->run(call) : call(); result.defined()) {
      check_hook_result(result, gradient, node);
      if (requires_grad(gradient)) check_recorded(result, node.name());
      // No rule reads a row-sparse gradient.
      gradient = create_graph || !node.leaf ? to_dense(result) : std::move(result);
    }
    if (recorded) {
      gradient = recorded->guard(std::move(gradient), "a hook", node.name());
    } else if (requires_grad(gradient)) {
      gradient = gradient.detach();
    }
  }
}

void run_reduce_hooks(const Hooks& hooks) {
  for (const std::shared_ptr<Hook>& hook : hooks) {
    if (hook->on_reduce) hook->on_reduce();
  }
}

void run_start_hooks(const Node& leaf) {
  const Extras* extras = extras_of(leaf);
  if (extras == nullptr) return;
  for (const std::shared_ptr<Hook>& hook : hooks_in(*extras)) {
    if (hook->on_start) hook->on_start();
  }
}

void run_final_hooks() {
  for (const std::function<void()>& hook : std::exchange(final_hooks, {})) hook();
}

BackwardScope::BackwardScope(bool creates_graph) : was_creating_graph_(creating_graph) {
  creating_graph |= creates_graph;
  if (outermost_scope == nullptr) outermost_scope = this;
}

bool BackwardScope::is_creating_graph() { return creating_graph; }

BackwardScope::~BackwardScope() {
  creating_graph = was_creating_graph_;
  if (outermost_scope == this) outermost_scope = nullptr;
  for (const auto& [order, hook] : hooks_) hook(false);
}

void BackwardScope::add_closing_hook(int64_t order, ClosingHook hook) {
  if (outermost_scope != nullptr) outermost_scope->hooks_.emplace(order, std::move(hook));
}

void BackwardScope::close() {
  while (!hooks_.empty()) hooks_.extract(hooks_.begin()).mapped()(true);
}

TemporaryHooks::TemporaryHooks() : outer_(std::exchange(temporary_handles, &handles_)) {}

TemporaryHooks::~TemporaryHooks() {
  temporary_handles = outer_;
  for (const HookHandle& handle : handles_) handle.remove();
}

}  // namespace oarlock
