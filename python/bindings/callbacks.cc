#include "callbacks.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "autograd/custom_function.h"
#include "autograd/hooks.h"

namespace oarlock::python {
namespace {

std::atomic<int64_t> function_count = 0;

// The collector traverses a tensor often, and a graph may have millions of nodes.
constexpr int kMostVisitedNodes = 64;

int visit_extras(const Extras* extras, visitproc visit, void* arg) {
  if (extras == nullptr) return 0;
  for (const std::shared_ptr<detail::Hook>& hook : hooks_in(*extras)) {
    const PythonHook* found = hook->on_gradient ? hook->on_gradient.target<PythonHook>()
                                                : hook->on_reduce.target<PythonHook>();
    if (found != nullptr) Py_VISIT(found->function.ptr());
  }
  if (!extras->rule) return 0;
  if (const auto* function =
          dynamic_cast<const PythonFunction*>(custom_function_of(*extras->rule))) {
    Py_VISIT(function->held());
  }
  return 0;
}

int visit_node(const Ref<Node>& node, int& budget, visitproc visit, void* arg) {
  if (!node || !node->unique() || budget-- <= 0) return 0;
  int result = visit_extras(node->extras.find(), visit, arg);
  for (int i = 0; i < node->input_count && result == 0; ++i) {
    result = visit_node(node->inputs()[i].edge.node, budget, visit, arg);
  }
  return result;
}

}  // namespace

Tensor PythonHook::operator()(const Tensor& gradient) const {
  const nb::object result = function(gradient);
  if (result.is_none()) return {};
  check_type(is_tensor(result.ptr()), "register_hook", "a hook returns a Tensor or None, not {}",
             Py_TYPE(result.ptr())->tp_name);
  return unwrap(result.ptr());
}

PythonFunction::PythonFunction(std::string name, nb::handle forward, nb::handle backward)
    : name_(std::move(name)), forward_(forward), backward_(backward) {
  ++function_count;
}

PythonFunction::~PythonFunction() { --function_count; }

std::vector<Tensor> PythonFunction::forward(const std::vector<Tensor>& /*inputs*/,
                                            ForwardContext& context) {
  using List = std::vector<Tensor>;
  List outputs;
  std::tie(outputs, context.saved, context.non_differentiable, context.not_inplace,
           context.materialize_grads, context.cast_grads) =
      nb::cast<std::tuple<List, List, List, List, bool, bool>>(forward_.value()());
  forward_.reset();
  return outputs;
}

std::vector<Tensor> PythonFunction::backward(const BackwardContext& context) {
  return with_gaps(nb::cast<OptionalTensors>(backward_(context.grads, context.saved)));
}

// The collector needs the same answer each time it asks during one collection. Counts of
// references give that only while no thread runs outside the lock.
int visit_callbacks(const Tensor& x, visitproc visit, void* arg) {
  if ((!any_hook_exists() && function_count == 0) || any_thread_runs_unlocked()) return 0;
  if (!x.defined() || !x.impl().unique()) return 0;
  const TensorImpl& impl = x.impl();
  if (impl.grad_slot && impl.grad_slot->unique()) {
    if (const int result = visit_extras(impl.grad_slot->extras.find(), visit, arg)) return result;
  }
  int budget = kMostVisitedNodes;
  return visit_node(impl.node, budget, visit, arg);
}

}  // namespace oarlock::python
