// Hooks on gradients, and on the start and end of a backward pass.
#pragma once

#include <map>
#include <vector>

#include "graph/leaf.h"
#include "oarlock/autograd/hooks.h"

namespace oarlock {
namespace detail {

// Has `on_gradient`, or `on_reduce` and perhaps `on_start`.
struct Hook {
  Hook();
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook();

  uint32_t slot = 0;
  // Of the tensor, for the zeros that an unused output gets.
  Shape shape;
  DType dtype = kFloat32;
  Place place;
  GradientHook on_gradient;
  std::function<void()> on_reduce;
  std::function<void()> on_start;
};

// mutex_of() guards it.
struct HookList {
  std::vector<std::shared_ptr<Hook>> entries;
};

}  // namespace detail

using Hooks = std::vector<std::shared_ptr<detail::Hook>>;

// Whether the process has any hook. Without one, the order in which leaves get their gradients
// cannot be observed.
bool any_hook_exists();

// Where the hooks of `node` are, if anywhere. Those of a leaf outlive its accumulators.
inline Extras* extras_of(const Node& node) {
  return node.leaf ? node.leaf->extras.find() : node.extras.find();
}

// A copy of the list, since a hook may add or remove others.
Hooks hooks_in(const Extras& extras);

// Passes the gradients of the outputs of `node` through `hooks`. As in Paddle, the hook of an
// unused output gets zeros if another output has a gradient.
void run_gradient_hooks(const Hooks& hooks, const Node& node, Tensor* gradients, bool create_graph);
void run_reduce_hooks(const Hooks& hooks);
void run_start_hooks(const Node& leaf);
void run_final_hooks();

// As register_reduce_hook. `on_start` runs first in each backward() that is going to reach `leaf`.
HookHandle watch_leaf(const Tensor& leaf, std::function<void()> on_start,
                      std::function<void()> on_reduce);

// Spans one backward(). A pass that a rule or hook starts counts as part of the outermost one.
class BackwardScope {
 public:
  // A closing hook may throw only if the pass succeeded.
  using ClosingHook = std::function<void(bool has_succeeded)>;

  explicit BackwardScope(bool creates_graph);
  BackwardScope(const BackwardScope&) = delete;
  BackwardScope& operator=(const BackwardScope&) = delete;
  ~BackwardScope();

  // `hook` runs when this thread's outermost pass ends, before the final hooks. The hooks run by
  // ascending `order`. In grad(), which is no such pass, it is dropped.
  static void add_closing_hook(int64_t order, ClosingHook hook);
  // Whether a backward() of this thread is giving leaves gradients that have a graph.
  static bool is_creating_graph();
  // Call once the pass has succeeded.
  void close();

 private:
  std::multimap<int64_t, ClosingHook> hooks_;
  bool was_creating_graph_;
};

// The same values in memory that nobody else can see, for user code.
Tensor private_gradient(Tensor gradient);
// The gradient or a copy of it, which is logically row-major and shares no memory.
Tensor exclusive(Tensor gradient);

// When it ends, removes the hooks that this thread has registered since it began.
class TemporaryHooks {
 public:
  TemporaryHooks();
  TemporaryHooks(const TemporaryHooks&) = delete;
  TemporaryHooks& operator=(const TemporaryHooks&) = delete;
  ~TemporaryHooks();

 private:
  std::vector<HookHandle> handles_;
  std::vector<HookHandle>* outer_;
};

}  // namespace oarlock
