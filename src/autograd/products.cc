// Products with the Jacobian of a function.
#include "autograd/products.h"

#include <algorithm>

#include "autograd/recorded_rules.h"
#include "oarlock/autograd/derivatives.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/creation/patterns.h"
#include "oarlock/ops/elementwise/cast.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/ops/elementwise/math.h"
#include "oarlock/row_sparse.h"
#include "ops/common.h"

namespace oarlock {
namespace {

bool holds(const std::vector<Tensor>& tensors, const Tensor& x) {
  return std::ranges::any_of(tensors, [&](const Tensor& other) { return other.is_same(x); });
}

// A new tensor for each input, so that inputs which repeat or depend on each other count as
// independent.
std::vector<Tensor> separate_variables(const std::vector<Tensor>& inputs) {
  std::vector<Tensor> variables = clones_of(inputs);
  for (const Tensor& x : variables) {
    if (is_inexact(x.dtype())) x.set_stop_gradient(false);
  }
  return variables;
}

std::vector<Tensor> vectors_for(const std::vector<Tensor>& tensors, std::vector<Tensor> v,
                                const char* role, const char* op) {
  if (v.empty()) {
    for (const Tensor& x : tensors) v.push_back(ones_like(x));
  }
  if (v.size() != tensors.size()) {
    fail(ErrorKind::kPreconditionNotMet, op, "v has {} tensors for {} {}s", v.size(),
         tensors.size(), role);
  }
  for (size_t i = 0; i < v.size(); ++i) {
    if (v[i].shape() == tensors[i].shape()) continue;
    fail(ErrorKind::kPreconditionNotMet, op, "v[{}] has the shape {}, but {} {} has {}", i,
         v[i].shape(), role, i, tensors[i].shape());
  }
  return v;
}

JacobianProduct finish(JacobianProduct result, bool recorded) {
  if (recorded) return result;
  for (Tensor& y : result.outputs) y = y.detach();
  return result;
}

}  // namespace

std::vector<Tensor> clones_of(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> clones;
  clones.reserve(tensors.size());
  for (const Tensor& x : tensors) clones.push_back(x.defined() ? clone(x) : x);
  return clones;
}

std::vector<Tensor> pull_back(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                              const std::vector<Tensor>& seeds, bool create_graph) {
  const GradMode recording(true);
  std::vector<Tensor> roots;
  GradOptions options{.create_graph = create_graph, .allow_unused = true};
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!seeds[i].defined() || outputs[i].stop_gradient()) continue;
    roots.push_back(holds(roots, outputs[i]) ? clone(outputs[i]) : outputs[i]);
    options.grad_outputs.push_back(seeds[i]);
  }
  std::vector<Tensor> targets;
  for (const Tensor& x : inputs) {
    if (!holds(targets, x)) targets.push_back(x);
  }
  const std::vector<Tensor> found =
      roots.empty() ? std::vector<Tensor>(targets.size()) : grad(roots, targets, options);

  std::vector<Tensor> gradients;
  for (const Tensor& x : inputs) {
    const auto target =
        std::ranges::find_if(targets, [&](const Tensor& t) { return t.is_same(x); });
    const Tensor& gradient = found[target - targets.begin()];
    const bool tracked = create_graph && !x.stop_gradient();
    gradients.push_back(gradient.defined() ? to_dense(gradient)
                                           : zeros_like(x).set_stop_gradient(!tracked));
  }
  return gradients;
}

JacobianProduct vjp(const TensorsFunction& function, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& v) {
  check(!inputs.empty(), "vjp", "the list of inputs is empty");
  const bool recorded = is_grad_enabled();
  const GradMode recording(true);
  const std::vector<Tensor> variables = separate_variables(inputs);
  const std::vector<Tensor> outputs = function(clones_of(variables));
  check(!outputs.empty(), "vjp", "the function has no output");
  const std::vector<Tensor> seeds = vectors_for(outputs, v, "output", "vjp");
  return finish({outputs, pull_back(outputs, variables, seeds, recorded)}, recorded);
}

// A backward pass is linear in its starting gradients, so its own gradient is the forward product.
JacobianProduct jvp(const TensorsFunction& function, const std::vector<Tensor>& inputs,
                    const std::vector<Tensor>& v) {
  check(!inputs.empty(), "jvp", "the list of inputs is empty");
  const std::vector<Tensor> directions = vectors_for(inputs, v, "input", "jvp");
  const bool recorded = is_grad_enabled();
  const GradMode recording(true);
  const std::vector<Tensor> variables = separate_variables(inputs);
  const std::vector<Tensor> outputs = function(clones_of(variables));
  check(!outputs.empty(), "jvp", "the function has no output");
  std::vector<Tensor> seeds;
  seeds.reserve(outputs.size());
  for (const Tensor& y : outputs) {
    // Any values would do. Uneven ones show a rule that leaves the graph, even behind a softmax.
    const Tensor values = reshape_exactly(cos(arange(y.numel())), y.shape()).to(y.place());
    seeds.push_back(cast(values, y.dtype()).set_stop_gradient(!is_inexact(y.dtype())));
  }
  std::vector<Tensor> gradients;
  {
    const RulePolicyScope policy(RulePolicy::kRequireHistory);
    gradients = pull_back(outputs, variables, seeds, /*create_graph=*/true);
  }
  return finish({outputs, pull_back(gradients, seeds, directions, recorded)}, recorded);
}

}  // namespace oarlock
