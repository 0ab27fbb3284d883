// Products with a Jacobian, from either side, and the Laplacian.
#include "autograd/products.h"

#include <algorithm>
#include <unordered_set>

#include "func/modes/batch_mode.h"
#include "func/modes/forward_mode.h"
#include "func/results.h"
#include "graph/leaf.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"

namespace oarlock::func {
namespace {

void check_variables(const std::vector<Tensor>& inputs, std::string_view op) {
  check(!inputs.empty(), op, "there is no tensor to differentiate by");
  for (const Tensor& x : inputs) {
    check_type(is_inexact(x.dtype()), op, "cannot differentiate by a tensor of {}", x.dtype());
  }
}

void check_matches(const Tensor& given, const Tensor& x, const char* role, std::string_view op) {
  check(given.shape() == x.shape() && given.dtype() == x.dtype(), op,
        "a {} {} of shape {} does not match its {} tensor of shape {}", given.dtype(), role,
        given.shape(), x.dtype(), x.shape());
}

// Whether the history of `outputs` leads anywhere but to the leaves among `variables`.
bool leads_elsewhere(const std::vector<Tensor>& outputs, const std::vector<Tensor>& variables,
                     uint64_t last_older_node) {
  std::unordered_set<const void*> seen;
  for (const Tensor& x : variables) seen.insert(x.impl().grad_slot.get());
  std::vector<Ref<Node>> pending;
  pending.reserve(outputs.size());
  for (const Tensor& y : outputs) pending.push_back(gradient_edge(y).node);
  while (!pending.empty()) {
    const Ref<Node> node = std::move(pending.back());
    pending.pop_back();
    if (!node || !seen.insert(node.get()).second) continue;
    // The variables of a transform that has ended are orphans.
    if (node->leaf ? !node->leaf->orphaned && !seen.contains(node->leaf.get())
                   : node->sequence <= last_older_node) {
      return true;
    }
    for (int i = 0; i < node->input_count; ++i) pending.push_back(node->inputs()[i].edge.node);
  }
  return false;
}

// Runs `f` under `mode`, and reads a shadow of each output.
JacobianProduct run_forward(ForwardMode& mode, const TensorsFunction& f,
                            const std::vector<Tensor>& duals,
                            Tensor (ForwardMode::*shadow_of)(const Tensor&), bool strict = false) {
  JacobianProduct found;
  {
    const ModeScope scope(mode);
    found.outputs = f(duals);
  }
  for (const Tensor& y : found.outputs) {
    const Tensor shadow = (mode.*shadow_of)(y);
    check(shadow.defined() || !strict, "jvp", "output {} does not depend on the inputs",
          found.products.size());
    found.products.push_back(shadow.defined() ? shadow : zeros_like(y));
  }
  return found;
}

JacobianProduct with_own_products(JacobianProduct found) {
  for (Tensor& product : found.products) product = own_result(std::move(product));
  return found;
}

}  // namespace

Pullback::Pullback(const TensorsFunction& f, const std::vector<Tensor>& inputs) {
  check_variables(inputs, "vjp");
  const bool is_recorded = is_grad_enabled();
  const uint64_t last_older_node = latest_sequence();
  variables_ = clones_of(inputs);
  const GradMode recording(true);
  for (const Tensor& x : variables_) x.set_stop_gradient(false);
  // Copies, since the function may write to its arguments.
  outputs_ = f(clones_of(variables_));
  is_tracked_ = is_recorded && leads_elsewhere(outputs_, variables_, last_older_node);
}

std::vector<Tensor> Pullback::outputs() const {
  std::vector<Tensor> all = outputs_;
  for (Tensor& y : all) {
    if (!is_tracked_) y = own_result(make_alias(y));
  }
  return all;
}

std::vector<Tensor> Pullback::operator()(const std::vector<Tensor>& cotangents) const {
  check(cotangents.size() == outputs_.size(), "vjp", "{} cotangents were given for {} outputs",
        cotangents.size(), outputs_.size());
  bool is_recorded = is_tracked_ && is_grad_enabled();
  for (size_t i = 0; i < cotangents.size(); ++i) {
    if (cotangents[i].defined()) check_matches(cotangents[i], outputs_[i], "cotangent", "vjp");
    is_recorded |= wants_grad({cotangents[i]});
  }
  return pull_back(outputs_, variables_, cotangents, is_recorded);
}

Function grad(Function f) {
  return [f = on_lists(std::move(f))](const Tensor& x) {
    const Pullback pullback(f, {x});
    return pullback.gradients()[0];
  };
}

std::vector<Tensor> Pullback::gradients() const {
  check(!outputs_.empty(), "grad", "the function has no output");
  const Tensor& y = outputs_[0];
  check(y.ndim() == 0 && is_floating(y.dtype()), "grad",
        "the function must give a real number, not a {} tensor of shape {}; sum it, or use jacrev",
        y.dtype(), y.shape());
  std::vector<Tensor> cotangents(outputs_.size());
  cotangents[0] = ones_like(y);
  return (*this)(cotangents);
}

JacobianProduct jvp(const TensorsFunction& f, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& tangents, bool strict) {
  check_variables(inputs, "jvp");
  check(tangents.size() == inputs.size(), "jvp", "{} tangents were given for {} inputs",
        tangents.size(), inputs.size());
  return with_own_products([&] {
    ForwardMode mode;
    std::vector<Tensor> duals;
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_matches(tangents[i], inputs[i], "tangent", "jvp");
      duals.push_back(mode.make_dual(inputs[i], tangents[i].to(inputs[i].place()).clone()));
    }
    return run_forward(mode, f, duals, &ForwardMode::tangent_of, strict);
  }());
}

JacobianProduct laplacian(const TensorsFunction& f, const Tensor& input) {
  check_type(is_floating(input.dtype()), "laplacian", "needs a real tensor, not one of {}",
             input.dtype());
  return with_own_products([&] {
    const int64_t count = input.numel();
    Shape shape = input.shape();
    shape.insert_at(0, count);
    BatchMode directions(count, Randomness::kSame);
    const Tensor basis = reshape_exactly(eye(count, count, input.dtype()).to(input.place()), shape);
    ForwardMode mode(&directions);
    const Tensor dual = mode.make_dual(input, directions.stand_in_for(basis));
    const ModeScope scope(directions);
    return run_forward(mode, f, {dual}, &ForwardMode::laplacian_of);
  }());
}

Function laplacian(Function f) {
  return [f = on_lists(std::move(f))](const Tensor& x) { return laplacian(f, x).products[0]; };
}

}  // namespace oarlock::func
