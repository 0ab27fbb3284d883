#include "oarlock/autograd/custom_function.h"

#include <algorithm>
#include <typeinfo>

#include "autograd/hooks.h"
#include "autograd/recorded_rules.h"
#include "autograd/saved_tensor.h"
#include "core/stack.h"
#include "core/upcalls.h"
#include "dispatch/mode.h"
#include "lazy/context.h"
#include "oarlock/ops/creation/filled.h"
#include "oarlock/ops/elementwise/copy.h"
#include "oarlock/row_sparse.h"
#include "ops/common.h"
#include "transforms/autocast.h"

namespace oarlock {
namespace {

// Returns -1 if `x` is not among them.
int position_of(const Tensor& x, const std::vector<Tensor>& tensors) {
  const auto is_x = [&](const Tensor& other) { return other.is_same(x); };
  const auto found = std::find_if(tensors.begin(), tensors.end(), is_x);
  return found == tensors.end() ? -1 : static_cast<int>(found - tensors.begin());
}

bool contains(const std::vector<Tensor>& tensors, const Tensor& x) {
  return position_of(x, tensors) >= 0;
}

bool shares_memory_with_any(const Tensor& x, const std::vector<Tensor>& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [&](const Tensor& other) {
    return other.defined() && may_share_memory(x, other);
  });
}

class CustomRule : public NodeRule, public ReferenceOwner {
 public:
  CustomRule(std::unique_ptr<CustomFunction> function, const ForwardContext& context,
             const std::vector<Tensor>& outputs, Dependences dependences)
      : function_(std::move(function)),
        materialize_grads_(context.materialize_grads),
        dependences_(std::move(dependences)) {
    for (const Tensor& y : outputs) outputs_.push_back({y.shape(), y.dtype(), y.place()});
  }

  void visit_references(ReferenceVisitor& visitor) const override {
    if (const auto* function = dynamic_cast<const ReferenceOwner*>(function_.get()))
      function->visit_references(visitor);
    for (const Saved& saved : saved_) saved.tensor.visit_references(visitor);
  }

  // An output's history is the node that owns this rule, so no edge to it is kept.
  void save_output(const Tensor& y, int slot) {
    saved_.push_back({{SavedValue::of(y), {}, logical_alias(y).is_contiguous()}, slot});
  }
  void save(const Tensor& x) {
    const bool is_whole = is_trained_leaf(x) && !user_packs_saved_values();
    saved_.push_back(
        {is_whole ? SavedTensor::whole(x) : SavedTensor::of(x), -1, dependences_.missing_from(x)});
  }

  void run(Vjp& c) override {
    const std::string_view name = c.node().name();
    const BackwardContext context = context_for(c);
    const bool has_history = std::ranges::any_of(
        context.grads, [](const Tensor& g) { return g.defined() && requires_grad(g); });
    std::optional<RecordedCall> recorded;
    if (c.creates_graph()) recorded = begin_recorded_call(c.node(), context);
    std::vector<Tensor> results;
    {
      const CastPolicyScope casts(cast_policy_);
      const auto call = [&] { return function_->backward(context); };
      results = recorded ? recorded->run(call) : call();
    }
    check(static_cast<int>(results.size()) == c.input_count(), name,
          "backward returned {} gradients for {} inputs", results.size(), c.input_count());
    for (int i = 0; i < c.input_count(); ++i) {
      Tensor& gradient = results[i];
      if (!gradient.defined() || !c.needs(i)) continue;
      check(gradient.shape() == c.shape(i), name,
            "backward returned a gradient of shape {} for input {}, which has the shape {}",
            gradient.shape(), i, c.shape(i));
      if (c.creates_graph() || !c.node().inputs()[i].edge.node->leaf) gradient = to_dense(gradient);
      if (has_history) check_recorded(gradient, name);
      if (recorded) gradient = recorded->guard(std::move(gradient), "its backward", name);
      c.set(i, !c.creates_graph() && requires_grad(gradient) ? gradient.detach()
                                                             : std::move(gradient));
    }
  }

 private:
  struct Output {
    Shape shape;
    DType dtype;
    Place place;
  };
  struct Saved {
    SavedTensor tensor;
    int slot;  // Which output the tensor is, or -1.
    SourceSet missing = 0;
  };

  RecordedCall begin_recorded_call(Node& node, const BackwardContext& context) const {
    Dependences known = dependences_;
    if (known.escaped != 0 && !function_->may_keep_numbers(context)) known.escaped = 0;
    // A saved tensor comes back as another handle, and through a pack hook in other memory.
    for (size_t i = 0; i < saved_.size(); ++i) {
      const Tensor& x = context.saved[i];
      if (!x.defined()) continue;
      known.of(x).pending |= saved_[i].missing;
      if (saved_[i].missing != 0) x.impl().detached = true;
    }
    for (const Tensor& gradient : context.grads) {
      if (gradient.defined()) known.of(gradient);
    }
    std::vector<Edge> sources;
    for (const NodeInput& input : std::span(node.inputs(), node.input_count))
      sources.push_back(input.edge);
    return RecordedCall(std::move(known), std::move(sources));
  }

  BackwardContext context_for(Vjp& c) const {
    BackwardContext context;
    for (const Output& y : outputs_) {
      Tensor gradient = c.take_g(static_cast<int>(context.grads.size()));
      if (gradient.defined()) {
        gradient = private_gradient(std::move(gradient));
      } else if (materialize_grads_) {
        gradient = zeros(y.shape, y.dtype).to(y.place);
      }
      context.grads.push_back(std::move(gradient));
    }
    Node& node = c.node();
    for (const auto& [tensor, slot, missing] : saved_) {
      const Edge own{Ref<Node>::share(&node), static_cast<uint32_t>(slot)};
      context.saved.push_back(tensor.read(node.name(), slot < 0 ? tensor.history : own));
    }
    for (int i = 0; i < c.input_count(); ++i) context.needs_grad.push_back(c.needs(i));
    return context;
  }

  std::unique_ptr<CustomFunction> function_;
  bool materialize_grads_;
  Dependences dependences_;                                // Source i is input i.
  const CastPolicy* cast_policy_ = current_cast_policy();  // As in forward.
  std::vector<Output> outputs_;
  std::vector<Saved> saved_;
};

// What forward() did with one of its results.
struct Role {
  bool differentiable;
  bool in_place;
};

// The handles that the caller gets. An output is copied if it shares memory with an input, another
// output or a tensor that has a history, since the graph would miss a later write to it.
std::vector<Tensor> separate_outputs(const std::vector<Tensor>& returned,
                                     const std::vector<Role>& roles, std::vector<Tensor> taken) {
  const NoGrad no_grad;
  std::vector<Tensor> outputs;
  for (size_t i = 0; i < returned.size(); ++i) {
    const Tensor& y = returned[i];
    const bool is_shared =
        requires_grad(y) || contains(taken, y) || shares_memory_with_any(y, taken);
    outputs.push_back(is_shared && !roles[i].in_place ? clone(y) : y);
    taken.push_back(y);
  }
  return outputs;
}

std::vector<Tensor> record_call(const Ref<Node>& node, std::unique_ptr<CustomFunction> function,
                                const std::vector<Tensor>& inputs,
                                const std::vector<Tensor>& returned, const ForwardContext& context,
                                Dependences dependences) {
  const std::string name = function->name();
  std::vector<Role> roles;
  for (const Tensor& y : returned) {
    const bool differentiable = is_inexact(y.dtype()) && !contains(context.non_differentiable, y);
    const bool is_first = position_of(y, returned) == static_cast<int>(roles.size());
    const bool in_place =
        differentiable && is_first && contains(inputs, y) && !contains(context.not_inplace, y);
    if (in_place) begin_recorded_write(y, y, name);
    roles.push_back({differentiable, in_place});
  }
  for (size_t i = 0; i < returned.size(); ++i) {
    if (roles[i].in_place) bump_version(returned[i]);
  }
  std::vector<Tensor> outputs = separate_outputs(returned, roles, inputs);
  std::vector<Tensor> with_history;
  for (int i = 0; i < node->input_count; ++i) {
    if (node->inputs()[i].edge.node) with_history.push_back(inputs[i]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (roles[i].differentiable) with_history.push_back(outputs[i]);
  }
  dependences.settle(with_history);

  auto rule =
      std::make_unique<CustomRule>(std::move(function), context, outputs, std::move(dependences));
  for (const Tensor& x : context.saved) {
    const int slot = position_of(x, returned);
    if (slot >= 0 && roles[slot].differentiable && (roles[slot].in_place || !contains(inputs, x))) {
      rule->save_output(x, slot);
    } else {
      rule->save(x);
    }
  }
  node->takes_any_dtype = !context.cast_grads;
  finish_node(*node, name, std::move(rule), static_cast<int>(outputs.size()));

  for (uint32_t slot = 0; slot < outputs.size(); ++slot) {
    if (!roles[slot].differentiable) continue;
    const Tensor& y = outputs[slot];
    if (roles[slot].in_place) {
      const Tensor written = make_alias(y);
      set_history(written, {node, slot});
      take_history(y, written);
    } else {
      y.impl().base = {};
      set_history(y, {node, slot});
    }
  }
  return outputs;
}

Dependences dependences_of_inputs(Node& node, const std::vector<Tensor>& inputs) {
  Dependences dependences;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) continue;
    dependences.of(inputs[i]).pending |= node.inputs()[i].edge.node ? source_bit(i) : 0;
  }
  return dependences;
}

}  // namespace

std::string CustomFunction::name() const { return type_name(typeid(*this)); }

std::vector<Tensor> call_function(std::unique_ptr<CustomFunction> function,
                                  const std::vector<Tensor>& inputs) {
  check(function != nullptr, "call_function", "the function is null");
  note_effect("it called a PyLayer or custom function");
  const TensorRefs operands(inputs.begin(), inputs.end());
  const Ref<Node> node = wants_grad(operands) ? begin_node(operands) : Ref<Node>();
  ForwardContext context;
  std::vector<Tensor> returned;
  Dependences dependences;
  {
    std::optional<DependenceScope> scope;
    if (node) {
      dependences = dependences_of_inputs(*node, inputs);
      scope.emplace(dependences);
    }
    const NoGrad no_grad;
    returned = function->forward(inputs, context);
  }
  if (returned.empty() || contains(returned, Tensor())) {
    fail(ErrorKind::kInvalidArgument, function->name(), "forward returned {}",
         returned.empty() ? "no tensor" : "an undefined tensor");
  }
  const std::string name = is_transformed() ? function->name() : "";
  std::vector<Tensor> outputs = returned;
  if (node) {
    outputs =
        record_call(node, std::move(function), inputs, returned, context, std::move(dependences));
    DependenceScope::note_custom_call(operands, outputs);
  }
  ModeStack::for_each([&](Mode& mode) { mode.see_custom_call(name, operands, outputs); });
  return outputs;
}

}  // namespace oarlock
