// The backward pass. A Pass takes nodes from its Schedule, newest first, runs each node's hooks and
// rule, and delivers the results along the node's edges. All its state lives in the Pass object, so
// an exception or a nested pass leaves nothing behind on the nodes.
//
// Read Pass::run_rule(), then schedule.h and accumulate.cc. grad() also uses pruning.h, and threads
// share a graph through node_use.h. The user's code runs in hooks.cc, custom_function.cc and
// recompute.cc; dependence.h and recorded_rules.h keep its higher derivatives from being wrong.

#include <algorithm>
#include <unordered_set>

#include "autograd/failure.h"
#include "autograd/hooks.h"
#include "autograd/node_use.h"
#include "autograd/pruning.h"
#include "autograd/schedule.h"
#include "core/device.h"
#include "core/interpreter.h"
#include "core/log.h"
#include "dispatch/autotune.h"
#include "dispatch/mode.h"
#include "graph/observer.h"
#include "lazy/context.h"
#include "oarlock/ops/creation/filled.h"
#include "ops/autocast/state.h"
#include "ops/common.h"
#include "ops/elementwise/promotion.h"

namespace oarlock {
namespace {

// The dtype in which `gradient` travels along `edge`, to a tensor of `dtype`.
DType dtype_along(const Edge& edge, const Tensor& gradient, DType dtype) {
  const bool keeps = edge.node->takes_any_dtype && kind_of(gradient.dtype()) == kind_of(dtype);
  return keeps ? gradient.dtype() : dtype;
}

class Pass {
 public:
  Pass(bool create_graph, bool retain_graph, PassObserver* observer)
      : observer_(observer),
        create_graph_(create_graph),
        retain_graph_(retain_graph),
        records_hooks_(create_graph || is_grad_enabled()),
        mode_(create_graph) {}

  // Accumulates into every leaf.
  void run_to_leaves(const std::vector<Edge>& roots, std::vector<Tensor> seeds) {
    if (any_hook_exists()) {
      schedule_.hasten_leaves(roots);
      schedule_.for_each_leaf(run_start_hooks);
    }
    start(roots, std::move(seeds));
    for_each_turn([&](Pending& pending) {
      const Hooks hooks = apply_hooks(pending);
      if (!pending.node->leaf) return run_rule(pending, nullptr);
      if (Tensor& gradient = pending.gradients[0]; gradient.defined()) {
        as_rule(pending, [&] { accumulate_into_leaf(*pending.node->leaf, std::move(gradient)); });
      }
      if (!hooks.empty()) {
        const GradMode mode(records_hooks_);
        run_reduce_hooks(hooks);
      }
    });
    if (LazyContext* lazy = thread_state.lazy) lazy->note_pass(true, oldest_run_);
  }

  // Returns the gradient that arrives at each target.
  std::vector<Tensor> run_to_targets(const std::vector<Edge>& roots, std::vector<Tensor> seeds,
                                     const std::vector<Edge>& targets, const Pruning& pruning) {
    start(roots, std::move(seeds));
    std::vector<Tensor> results(targets.size());
    for_each_turn([&](Pending& pending) {
      const bool runs = pruning.runs(*pending.node);
      const SmallVector<int, 4> reached = pruning.targets_at(*pending.node);
      if (!pending.node->leaf && (runs || !reached.empty())) apply_hooks(pending);
      for (const int i : reached) {
        results[i] = pending.gradients[targets[i].slot];
        if (observer_ != nullptr) observer_->see_target(*pending.node, results[i]);
      }
      if (runs) run_rule(pending, &pruning);
    });
    if (LazyContext* lazy = thread_state.lazy) {
      lazy->note_pass(false, oldest_run_);
      for (const Edge& target : targets) {
        if (target.node) lazy->note_target(*target.node, target.slot);
      }
    }
    return results;
  }

 private:
  void start(const std::vector<Edge>& roots, std::vector<Tensor> seeds) {
    for (size_t i = 0; i < roots.size(); ++i) {
      if (roots[i].node) schedule_.deliver(roots[i], std::move(seeds[i]));
    }
  }

  template <class Turn>
  void for_each_turn(const Turn& turn) {
    while (!schedule_.empty()) {
      Pending pending = next();
      try {
        if (observer_ != nullptr) [[unlikely]] {
          observer_->run_node(*pending.node, [&] { turn(pending); });
        } else {
          turn(pending);
        }
      } catch (Error& error) {
        // The error for a freed node has this note already, as pruning can raise it too.
        const std::string note = describe_failed(*pending.node);
        if (!std::string_view(error.what()).ends_with(note)) error.add_note(note);
        throw;
      } catch (const std::bad_alloc&) {
        throw;
      } catch (const std::exception&) {
        // The user's own exception stays as it is.
        write_log(describe_failed(*pending.node));
        throw;
      }
    }
  }

  template <class Rule>
  void as_rule(const Pending& pending, const Rule& rule) const {
    if (observer_ == nullptr) [[likely]] {
      return rule();
    }
    observer_->run_rule(*pending.node, {pending.gradients.begin(), pending.gradients.end()}, rule);
  }

  Pending next() {
    // Work is counted in elements, so that every large node comes with a check for Ctrl-C.
    constexpr int64_t kWorkPerNode = 64;
    constexpr int64_t kWorkPerCheck = 4096;
    Pending pending = schedule_.pop();
    const Tensor& gradient = pending.gradients[0];
    unchecked_work_ += kWorkPerNode + (gradient.defined() ? gradient.numel() : 0);
    if (unchecked_work_ >= kWorkPerCheck) {
      unchecked_work_ = 0;
      check_interrupt();
    }
    return pending;
  }

  Hooks apply_hooks(Pending& pending) const {
    const Extras* extras = extras_of(*pending.node);
    if (extras == nullptr) [[likely]] {
      return {};
    }
    Hooks hooks = hooks_in(*extras);
    if (!hooks.empty()) note_effect("it ran a hook");
    const GradMode mode(records_hooks_);
    run_gradient_hooks(hooks, *pending.node, pending.gradients.data(), create_graph_);
    return hooks;
  }

  // A node that no gradient reached still passes the turn on: which custom rules and reduce hooks
  // run, and what is freed, then depends on the graph alone.
  void run_rule(Pending& pending, const Pruning* pruning) {
    Node& node = *pending.node;
    NodeUse use(node);
    oldest_run_ = node.sequence;
    SmallVector<bool, 8> needed;
    for (int i = 0; i < node.input_count; ++i) {
      const Edge& edge = node.inputs()[i].edge;
      needed.push_back(pruning != nullptr ? pruning->wants(edge) : static_cast<bool>(edge.node));
    }
    Tensors results(node.input_count);
    // If only an integer input asked for a gradient, none is needed, and nothing was saved.
    if (std::find(needed.begin(), needed.end(), true) != needed.end() &&
        (std::ranges::any_of(pending.gradients, &Tensor::defined) || node.has_own_rule())) {
      Vjp context(node, pending.gradients.data(), needed.data(), results.data(), create_graph_);
      context.frees_node = !retain_graph_;
      as_rule(pending, [&] { node.op->vjp(context); });
    }
    pending.gradients.clear();  // A gradient that the rule passed through then has one owner.
    for (int i = 0; i < node.input_count; ++i) {
      if (!needed[i]) continue;
      const NodeInput& input = node.inputs()[i];
      Tensor& gradient = results[i];
      if (gradient.defined()) {
        const DType dtype = dtype_along(input.edge, gradient, input.dtype);
        gradient = conform(std::move(gradient), input.shape, dtype, input.place);
        if (observer_ != nullptr) observer_->see_result(node, i, gradient);
      }
      schedule_.deliver(input.edge, std::move(gradient));
    }
    if (!retain_graph_) use.release();
  }

  PassObserver* observer_;
  bool create_graph_;
  bool retain_graph_;
  bool records_hooks_;  // Hooks get the caller's gradient mode, so they can build graphs.
  GradMode mode_;
  AutoCastOff no_casts_;
  Schedule schedule_;
  int64_t unchecked_work_ = 0;
  uint64_t oldest_run_ = UINT64_MAX;
};

std::vector<Edge> edges_of(const std::vector<Tensor>& tensors) {
  std::vector<Edge> edges;
  edges.reserve(tensors.size());
  for (const Tensor& x : tensors) edges.push_back(gradient_edge(x));
  return edges;
}

void check_distinct(const std::vector<Tensor>& tensors, const char* role, const char* op) {
  check(!tensors.empty(), op, "the list of {} is empty", role);
  if (tensors.size() == 1) return;
  std::unordered_set<const TensorImpl*> seen;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!seen.insert(&tensors[i].impl()).second) {
      fail(ErrorKind::kAlreadyExists, op, "entry {} of the {} is a duplicate", i, role);
    }
  }
}

std::vector<Tensor> starting_gradients(const std::vector<Tensor>& outputs,
                                       const std::vector<Tensor>& given, const char* op) {
  check_distinct(outputs, "outputs", op);
  check(given.empty() || given.size() == outputs.size(), op,
        "{} starting gradients were given for {} outputs", given.size(), outputs.size());
  std::vector<Tensor> seeds(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& y = outputs[i];
    if (given.empty() || !given[i].defined()) {
      if (requires_grad(y)) seeds[i] = ones_like(y);
      continue;
    }
    const bool is_one_number = y.numel() == 1 && given[i].numel() == 1;  // As in Paddle's grad.
    check(given[i].shape() == y.shape() || is_one_number, op,
          "output {} has the shape {}, and its starting gradient {}", i, y.shape(),
          given[i].shape());
    const Edge edge = gradient_edge(y);
    if (!edge.node) continue;
    const Tensor seed = given[i].shape() == y.shape() ? given[i] : given[i].reshape(y.shape());
    seeds[i] = conform(seed, y.shape(), dtype_along(edge, seed, y.dtype()), y.place());
  }
  return seeds;
}

Place place_of(const std::vector<Tensor>& outputs) {
  return outputs.empty() ? Place{} : outputs[0].place();
}

// Calls body(observer), with null if nothing watches the pass.
template <class Body>
void with_observer(const std::vector<Edge>& roots, const std::string& dump_directory,
                   bool to_leaves, const Body& body) {
  if (dump_directory.empty() && !is_on(kAnyTool)) [[likely]] {
    return body(nullptr);
  }
  // The tools cannot read what vmap batches. They see the pass op by op instead.
  if (is_transformed()) {
    check(dump_directory.empty(), "grad", "a pass under vmap or forward mode cannot be dumped");
    return body(nullptr);
  }
  const std::unique_ptr<PassObserver> watcher =
      debug_observer().observe_pass(roots, dump_directory, to_leaves);
  watcher->run_pass([&] { body(watcher.get()); });
}

std::vector<Tensor> gradients_of(const std::vector<Tensor>& outputs, const std::vector<Edge>& roots,
                                 const std::vector<Tensor>& inputs, const GradOptions& options,
                                 PassObserver* observer) {
  const PlaceScope constants(place_of(outputs));
  check_distinct(inputs, "inputs", "grad");
  const std::vector<Edge> targets = edges_of(inputs);
  Pass pass(options.create_graph, /*retain_graph=*/true, observer);
  std::vector<Tensor> seeds = starting_gradients(outputs, options.grad_outputs, "grad");
  const Pruning pruning(roots, targets, edges_of(options.no_grad_vars));
  std::vector<Tensor> results = pass.run_to_targets(roots, std::move(seeds), targets, pruning);
  for (size_t i = 0; i < results.size(); ++i) {
    Tensor& result = results[i];
    // As in Paddle, the unused outputs of an op get zeros.
    if (!result.defined() && pruning.uses_sibling_of(static_cast<int>(i)))
      result = zeros_like(inputs[i]);
    if (!result.defined()) {
      check(options.allow_unused, "grad",
            "the outputs do not depend on input {}{}; pass allow_unused=True to get None for it", i,
            targets[i].node ? "" : ", which has stop_gradient=True");
      continue;
    }
    // The caller may write to a result, so it must alias no starting gradient or other result.
    result = exclusive(std::move(result));
    if (options.create_graph) result.set_stop_gradient(false);
  }
  return results;
}

}  // namespace

void backward(const std::vector<Tensor>& outputs, const BackwardOptions& options) {
  ModeStack::for_each([](Mode& mode) { mode.see_backward(); });
  const std::vector<Edge> roots = edges_of(outputs);
  with_observer(roots, options.dump_backward_graph_path, true, [&](PassObserver* watcher) {
    const PlaceScope constants(place_of(outputs));
    BackwardScope scope(options.create_graph);
    Pass(options.create_graph, options.retain_graph || options.create_graph, watcher)
        .run_to_leaves(roots, starting_gradients(outputs, options.grad_outputs, "backward"));
    scope.close();
  });
  advance_autotune_step();
  run_final_hooks();
}

void Tensor::backward(const Tensor& gradient, bool retain_graph) const {
  oarlock::backward({*this}, {.grad_outputs = {gradient}, .retain_graph = retain_graph});
}

std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const GradOptions& options) {
  std::vector<Tensor> results;
  const std::vector<Edge> roots = edges_of(outputs);
  with_observer(roots, options.dump_backward_graph_path, false, [&](PassObserver* watcher) {
    results = gradients_of(outputs, roots, inputs, options, watcher);
  });
  run_final_hooks();
  return results;
}

}  // namespace oarlock
