#include "func/modes/tangents.h"

#include <algorithm>

#include "autograd/products.h"
#include "core/device.h"
#include "func/modes/shadow_mode.h"
#include "oarlock/ops/creation/filled.h"

namespace oarlock {
namespace {

Tensor like(const Tensor& term, const Tensor& model) {
  const Tensor converted = term.astype(model.dtype()).to(model.place());
  return converted.shape() == model.shape() ? converted : converted.expand(model.shape());
}

int differentiable_outputs(const OpCall& call) {
  return std::min(call.outputs.size(), call.op.first_auxiliary_output);
}

void add_term(Tensor& total, const Tensor& term) {
  if (term.defined()) total = total.defined() ? total + term : term;
}

Tensors run_rule(const OpCall& call, Tensors gradients, const SmallVector<bool, 8>& needed) {
  Tensors results(call.inputs.size());
  Vjp context(call, gradients.data(), needed.data(), results.data());
  call.op.vjp(context);
  return results;
}

// A diagonal matrix is its own transpose, so the gradient rule gives each operand's term.
Tensors by_diagonal(const OpCall& call, const Tensors& tangents) {
  Tensor total;
  for (int i = 0; i < tangents.size(); ++i) {
    if (!tangents[i].defined()) continue;
    SmallVector<bool, 8> needed(tangents.size(), false);
    needed[i] = true;
    // A rule may undo the broadcast of its operand itself.
    const Shape& shape = call.out().shape();
    const Tensor whole = call.in(i).shape() == shape ? call.in(i) : call.in(i).expand(shape);
    TensorRefs operands;
    for (int j = 0; j < tangents.size(); ++j) operands.push_back(j == i ? whole : call.in(j));
    OpCall widened(call.op, operands, call.attrs);
    widened.outputs = call.outputs;
    add_term(total, run_rule(widened, {like(tangents[i], call.out())}, needed)[i]);
  }
  return {total};
}

// One call for each linear set. An operand that lies in two, such as a bias, counts in the first.
Tensors by_linearity(const OpCall& call, Tensors tangents) {
  Tensors totals(differentiable_outputs(call));
  for (const ValueSet set : call.op.linear_in) {
    Tensors operands;
    bool has_term = false;
    for (int i = 0; i < tangents.size(); ++i) {
      const Tensor& x = call.in(i);
      const Tensor tangent = is_in(set, i) ? std::exchange(tangents[i], {}) : Tensor();
      has_term |= tangent.defined();
      operands.push_back(tangent.defined() ? tangent : x);
    }
    if (!has_term) continue;
    for (int i = 0; i < operands.size(); ++i) {
      if (is_in(set, i) && operands[i].defined() && operands[i].is_same(call.in(i)))
        operands[i] = zeros_for(operands[i]);
    }
    const Tensors terms = apply_any(call.op, operands, call.attrs);
    for (int j = 0; j < totals.size(); ++j) add_term(totals[j], terms[j]);
  }
  return totals;
}

// The gradient rule is linear in the incoming gradients, so its own gradient by them is the
// forward product. Their values do not matter.
Tensors by_transposition(const OpCall& call, const Tensors& tangents) {
  const bool is_recorded =
      wants_grad(call.inputs) || wants_grad(TensorRefs(tangents.begin(), tangents.end()));
  const GradMode recording(true);
  Tensors seeds(call.outputs.size());
  std::vector<Tensor> variables;
  for (int j = 0; j < differentiable_outputs(call); ++j) {
    if (!call.out(j).defined() || !is_inexact(call.out(j).dtype())) continue;
    seeds[j] = variables.emplace_back(zeros_like(call.out(j)).set_stop_gradient(false));
  }
  SmallVector<bool, 8> needed;
  for (const Tensor& tangent : tangents) needed.push_back(tangent.defined());
  const Tensors results = run_rule(call, seeds, needed);
  std::vector<Tensor> gradients;
  std::vector<Tensor> directions;
  for (int i = 0; i < tangents.size(); ++i) {
    if (!needed[i] || !results[i].defined()) continue;
    // The transpose of the engine's undoing of broadcasts and promotion.
    gradients.push_back(results[i]);
    directions.push_back(like(tangents[i], results[i]));
  }
  const std::vector<Tensor> found = pull_back(gradients, variables, directions, is_recorded);
  auto next = found.begin();
  for (Tensor& seed : seeds) {
    if (seed.defined()) seed = *next++;
  }
  return seeds;
}

bool all_lie_in(ValueSet set, const Tensors& tangents) {
  for (int i = 0; i < tangents.size(); ++i) {
    if (tangents[i].defined() && !is_in(set, i)) return false;
  }
  return true;
}

}  // namespace

Tensor zeros_for(const Tensor& x) { return like(zeros({}, x.dtype()), x); }

bool is_linear_in(const OpDef& op, const Tensors& tangents) {
  return std::ranges::any_of(op.linear_in, [&](ValueSet set) { return all_lie_in(set, tangents); });
}

bool is_real_elementwise(const OpCall& call) {
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.in(i).defined() && is_complex(call.in(i).dtype())) return false;
  }
  return call.op.kind == OpKind::kElementwise && !is_complex(call.out().dtype());
}

Tensors push_forward(const OpCall& call, const Tensors& tangents) {
  const OpDef& op = call.op;
  Tensors results;
  if (std::ranges::any_of(tangents, &Tensor::defined) && !op.has(kStepFunction)) {
    const PlaceScope constants(call.out().place());
    // A second call of a random op could draw other numbers.
    const bool is_multilinear =
        !op.has(kRandom) &&
        all_lie_in(op.linear_in[0] | op.linear_in[1] | op.linear_in[2], tangents);
    results = is_real_elementwise(call) ? by_diagonal(call, tangents)
              : is_multilinear          ? by_linearity(call, tangents)
                                        : by_transposition(call, tangents);
  }
  results.resize(call.outputs.size());
  for (int j = 0; j < results.size(); ++j) {
    if (results[j].defined()) results[j] = like(results[j], call.out(j));
  }
  return results;
}

}  // namespace oarlock
